/* Builds one call's explanation from the episodes that fall inside it. */
#pragma once

#include "collectors/rows/live_row.h"
#include "collectors/why/timeline.h"

/* A call's time in each state, where counters give that exactly. */
struct state_times {
    bool are_known;
    bool has_every_long_wait; /* so the blocked time that no episode has was in short ones */
    int64_t runnable_ns, blocked_ns;
    int64_t stolen_ns; /* of the rest, not spent running */
};

struct explained_call {
    const struct live_row *row;
    const struct frame *caller; /* NULL if unknown */
    pid_t pid, tid;
    uint32_t exec_id;
    uint64_t fiber;
    int64_t start_ns, end_ns;
    struct state_times times;
};

/* `latest` are episodes of its thread or fiber that are not in the timeline. */
struct why explanation_build(struct target *target, const struct timeline *timeline,
                             const struct explained_call *call, const struct episode *latest,
                             size_t latest_count, struct arena *arena);
