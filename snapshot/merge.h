/*
 * Adds up snapshots one at a time, keeping none of them. Every step is commutative and
 * associative, so the result does not depend on the order. Times add up too: a merged rate is the
 * average of one target. History, threads and marks belong to one run and are left out.
 */
#pragma once

#include "snapshot/snapshot.h"

struct merge;

struct merge *merge_create(void);
void merge_destroy(struct merge *merge);

/* Fails if a sum no longer fits in 63 bits; the merge is then of no more use. */
bool merge_add(struct merge *merge, const struct snapshot *snapshot, struct error *error);
/* After at least one merge_add. The caller releases it. */
const struct snapshot *merge_result(const struct merge *merge);
