/* Reads the open calls out of a recording, while its threads go on changing them. */
#pragma once

#include "collectors/recorded/sources.h"

struct scanned_call {
    struct source *source;
    struct agent_row *row;
    struct recorded_call call;
    int64_t start_ns;
    int64_t run_start_ns; /* of its present run on a thread; 0 while it waits */
    uint64_t key;         /* the same in every scan */
};

struct scanned_calls VEC_OF(struct scanned_call);

/* Appends those that pass their filters so far. None is there twice; one that is just leaving its
 * thread may be missing. */
void open_scan(struct source *source, struct scanned_calls *calls);
