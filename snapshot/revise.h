/*
 * Frames and slow calls are immutable and shared between snapshots, but news about them can come
 * late: a method's name, or a collection that a call overlapped. A snapshot that is still being
 * made can have them replaced. Whatever leads to a replaced one is copied into its arena.
 */
#pragma once

#include "snapshot/snapshot.h"

/* Each returns a replacement that lives as long as the snapshot, or else its argument. */
struct reviser {
    const struct frame *(*frame)(void *context, const struct frame *frame);
    /* It sees the call with its frames replaced. */
    const struct slow_call *(*slow_call)(void *context, const struct slow_call *call);
    void *context;
};

void snapshot_revise(struct snapshot *snapshot, const struct reviser *reviser);
