/*
 * The last points of spans that were not open. Most began before attach. But sorter.h has to
 * guess where a burst ends, and an end that came before its start would leave a span open for ever.
 * So the latest are kept, in case their first points follow.
 */
#pragma once

#include "collectors/runtimes/dotnet/occurrence.h"

/* Zeroed is empty. */
struct early_ends {
    struct early_end *ring;
    size_t count;
    struct table by_key;
};

void early_ends_finish(struct early_ends *ends);
/* Keeps a copy. */
void early_ends_put(struct early_ends *ends, uint64_t key, const struct occurrence *occurrence);
/* The one with that key if it is from `since_ns` or later, for the caller to free. Otherwise NULL.
 */
struct occurrence *early_ends_take(struct early_ends *ends, uint64_t key, int64_t since_ns);
