/*
 * What a process's runtime has that its files do not show, for the picker and for `list`: counters,
 * events, and the names of its generated code. Only .NET has any. It shares no state, so any thread
 * may use it, and it waits for the process for a few seconds at most.
 */
#pragma once

#include "base/vec.h"
#include "collectors/stacks/generated_frames.h"
#include "collectors/symbols/space.h"
#include "snapshot/catalog.h"

struct catalog_entries VEC_OF(struct catalog_entry);

struct inventory_options {
    /* NULL for none: they take over a second to tell of themselves. Otherwise "*:*", or
     * "SOURCE:NAME" to ask an EventSource of the program's own too. */
    const char *counters;
    bool code; /* it costs the process a fraction of a second */
};

/* NULL if the process has no such runtime; then `error` is set only if it has one that is shut. */
struct inventory *inventory_create(const struct space *space, struct inventory_options options,
                                   struct error *error);
void inventory_destroy(struct inventory *inventory);

/* Valid as long as the inventory. */
struct code_namer inventory_namer(struct inventory *inventory);
/* Appends the counters and events, with their strings in `arena`. */
void inventory_list(struct inventory *inventory, struct arena *arena,
                    struct catalog_entries *entries);
