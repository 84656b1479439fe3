/* Counts and histograms, read from the kernel's arrays while it goes on adding to them. */
#pragma once

#include "collectors/maps/maps.h"
#include "snapshot/snapshot.h"

/*
 * The figures with this index, with their buckets in `arena`. Calls that have begun and not ended
 * are in flight, up to `most_in_flight`: the rest began while we were reading, and belong to the
 * next snapshot.
 */
struct figures figures_read(struct maps *maps, struct arena *arena, uint32_t index,
                            int64_t most_in_flight);
/* Counts the end of a call as the kernel would. */
void figures_record(struct maps *maps, uint32_t index, int64_t duration_ns, int64_t child_ns);
/* The least time in a bucket of a struct pd_chunk. */
int64_t figures_bucket_start_ns(size_t octave, size_t index);
