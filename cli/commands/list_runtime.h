/* For `perfdash list`: the events and counters of a .NET process, which are in none of its files.
 */
#pragma once

#include "collectors/runtimes/inventory.h"

/* Zeroed is empty. */
struct runtime_listing {
    struct arena *arena;
    struct catalog_entries entries;
};

bool runtime_listing_takes(const struct space *space, const char *probe);
/* Adds what `probe` matches, or fails. With NULL it adds all that there is, which may be nothing.
 */
bool runtime_listing_add(struct runtime_listing *listing, const struct space *space,
                         const char *probe, struct error *error);
void runtime_listing_print(struct runtime_listing *listing);
void runtime_listing_finish(struct runtime_listing *listing);
