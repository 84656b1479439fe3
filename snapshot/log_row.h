/* One line of the call log. What it points to lasts only as long as the call that passes it. */
#pragma once

#include "snapshot/snapshot.h"

enum log_kind {
    LOG_CALL,
    LOG_STEP,
    LOG_EVENT,
};

struct log_row {
    enum log_kind kind;
    uint64_t serial; /* unique within a run, and shared by the steps of one span */
    int64_t at_ns;   /* when the call or step began, or the event fired */
    int pid, tid;
    const char *thread, *category, *name;
    const char *step;           /* LOG_STEP only */
    const struct frame *caller; /* NULL if unknown */
    int64_t step_ns, total_ns;  /* a call's are equal; an event's are UNKNOWN */
    bool at_least;              /* as for a slow call */
    struct fields fields;
};
