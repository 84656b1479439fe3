#include "base/table.h"

#include "base/memory.h"

#include <stdlib.h>

uint64_t hash_number(uint64_t seed, uint64_t number)
{
    uint64_t hash = (seed ^ (seed >> 29)) * 0x9e3779b97f4a7c15U + number + 1;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93U;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93U;
    return hash ^ (hash >> 32);
}

uint64_t hash_text(uint64_t seed, const char *text)
{
    uint64_t word = 0;
    size_t length = 0;
    for (; text[length]; length++) {
        word = word << 8 | (unsigned char)text[length];
        if (length % 8 == 7)
            seed = hash_number(seed, word);
    }
    return hash_number(hash_number(seed, word), length);
}

static size_t home_of(const struct table *table, uint64_t key)
{
    return hash_number(0, key) & (table->capacity - 1);
}

/* The entry that holds `key`, or the empty one where it belongs. */
static struct table_entry *locate(const struct table *table, uint64_t key)
{
    size_t index = home_of(table, key);
    while (table->entries[index].value && table->entries[index].key != key)
        index = (index + 1) & (table->capacity - 1);
    return &table->entries[index];
}

static void grow(struct table *table)
{
    struct table grown = {.count = table->count, .capacity = MAX(table->capacity * 2, 8)};
    grown.entries = xcalloc(grown.capacity, sizeof *grown.entries);
    table_each(entry, table)
        *locate(&grown, entry->key) = *entry;
    free(table->entries);
    *table = grown;
}

void *table_get(const struct table *table, uint64_t key)
{
    return table->count ? locate(table, key)->value : NULL;
}

void table_put(struct table *table, uint64_t key, void *value)
{
    if (table->count * 4 >= table->capacity * 3)
        grow(table);
    struct table_entry *entry = locate(table, key);
    table->count += !entry->value;
    *entry = (struct table_entry){key, value};
}

void *table_get_or_add(struct table *table, uint64_t key, size_t size)
{
    void *value = table_get(table, key);
    if (!value) {
        value = xcalloc(1, size);
        table_put(table, key, value);
    }
    return value;
}

void *table_remove(struct table *table, uint64_t key)
{
    void *value = table_get(table, key);
    if (!value)
        return NULL;
    /* Later entries of the run move into the hole, so that no lookup ends early. */
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(locate(table, key) - table->entries);
    for (size_t next = (hole + 1) & mask; table->entries[next].value; next = (next + 1) & mask) {
        size_t distance = (next - home_of(table, table->entries[next].key)) & mask;
        if (distance >= ((next - hole) & mask)) {
            table->entries[hole] = table->entries[next];
            hole = next;
        }
    }
    table->entries[hole].value = NULL;
    table->count--;
    return value;
}

struct table_entry *table_next(const struct table *table, struct table_entry *entry)
{
    for (size_t i = entry ? (size_t)(entry - table->entries) + 1 : 0; i < table->capacity; i++)
        if (table->entries[i].value)
            return &table->entries[i];
    return NULL;
}

void table_finish(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

void table_finish_freeing(struct table *table)
{
    table_each(entry, table)
        free(entry->value);
    table_finish(table);
}
