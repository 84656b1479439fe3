/* A hash table from 64-bit keys to non-NULL pointers, which it does not own. Zeroed is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_entry {
    uint64_t key;
    void *value;
};

struct table {
    struct table_entry *entries;
    size_t count, capacity;
};

void *table_get(const struct table *table, uint64_t key);
/* If there is none, adds `size` zeroed bytes, for table_finish_freeing to free. */
void *table_get_or_add(struct table *table, uint64_t key, size_t size);
/* Adds or replaces. */
void table_put(struct table *table, uint64_t key, void *value);
/* Returns the value that was removed, or NULL. */
void *table_remove(struct table *table, uint64_t key);
void table_finish(struct table *table);
/* Like table_finish, and passes each value to free(). */
void table_finish_freeing(struct table *table);

/* The entry after `entry`, or the first for NULL; NULL at the end. */
struct table_entry *table_next(const struct table *table, struct table_entry *entry);

/* Declares `entry`, each entry in turn, in no order. The body must not add or remove. */
#define table_each(entry, table)                                     \
    for (struct table_entry *entry = table_next(table, NULL); entry; \
         (entry) = table_next(table, entry))

/* Keys for compound values. Start with a `seed` of 0 and chain. */
uint64_t hash_number(uint64_t seed, uint64_t number);
uint64_t hash_text(uint64_t seed, const char *text);
