#include "collectors/runtimes/dotnet/early_ends.h"

enum {
    KEPT = 4096
};

struct early_end {
    uint64_t key;
    struct occurrence *occurrence; /* NULL once it has been taken */
};

void early_ends_finish(struct early_ends *ends)
{
    for (size_t i = 0; ends->ring && i < KEPT; i++)
        free(ends->ring[i].occurrence);
    free(ends->ring);
    table_finish(&ends->by_key);
}

void early_ends_put(struct early_ends *ends, uint64_t key, const struct occurrence *occurrence)
{
    if (!ends->ring)
        ends->ring = xcalloc(KEPT, sizeof *ends->ring);
    struct early_end *oldest = &ends->ring[ends->count++ % KEPT];
    if (table_get(&ends->by_key, oldest->key) == oldest)
        table_remove(&ends->by_key, oldest->key);
    free(oldest->occurrence);
    *oldest = (struct early_end){key, occurrence_copy(occurrence, (struct fields){0})};
    table_put(&ends->by_key, key, oldest);
}

struct occurrence *early_ends_take(struct early_ends *ends, uint64_t key, int64_t since_ns)
{
    struct early_end *end = table_remove(&ends->by_key, key);
    if (!end || end->occurrence->at_ns < since_ns)
        return NULL;
    struct occurrence *occurrence = end->occurrence;
    end->occurrence = NULL;
    return occurrence;
}
