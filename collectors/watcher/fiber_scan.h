/*
 * A fiber that waits is on no thread, so samples of threads never show it. A scan reads the
 * record of every fiber, and tells which have stayed parked since the last scan.
 */
#pragma once

#include "collectors/runtimes/runtime.h"

struct scanned_fiber {
    uint64_t address;
    struct fiber head;
    uint64_t fingerprint;    /* 0 while it is on a thread */
    int64_t still_since_ns;  /* when it was first seen with that fingerprint */
    int64_t previous_ns;     /* the scan before that */
    bool has_been_looked_at; /* since then */
};

/* For one process. It is ready once it has its first two members. */
struct fiber_scan {
    const struct fiber_support *support;
    uint64_t list_address;
    VEC(struct scanned_fiber) all; /* in the runtime's order, which never changes */
    int64_t at_ns;
    bool sees_switches; /* the runtime's count of them has been seen to change */
};

void fiber_scan_finish(struct fiber_scan *scan);
void fiber_scan_run(struct fiber_scan *scan, pid_t tid);
/* Whether the last scan has proof that it has not run for a while. */
bool fiber_scan_is_still(const struct fiber_scan *scan, const struct scanned_fiber *fiber);
