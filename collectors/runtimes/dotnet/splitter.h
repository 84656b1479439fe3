/* A row's `--by`, for events and spans that are counted in perfdash and not in the kernel. */
#pragma once

#include "collectors/rows/selection.h"
#include "collectors/runtimes/dotnet/occurrence.h"

/* Zeroed is ready for use. A rule's glob may also cover rows without the field, which stay whole.
 */
struct splitter {
    bool is_wanted; /* even before the field has been seen */
    const char *field;
    struct heavy_values *values; /* NULL until the field has been seen */
};

void splitter_finish(struct splitter *splitter);
/* As a row's `by_field`. */
const char *splitter_name(const struct splitter *splitter, const struct probe_rule *settings,
                          struct arena *arena);
/* `duration_ns` is UNKNOWN for an event. */
void splitter_add(struct splitter *splitter, const struct probe_rule *settings,
                  const struct occurrence *occurrence, int64_t duration_ns);
/* `all` are the row's figures. */
struct splits splitter_list(struct splitter *splitter, const struct figures *all, int64_t *error,
                            struct arena *arena);
