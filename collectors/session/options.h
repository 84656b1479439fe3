/* What a session is asked to do. */
#pragma once

#include "collectors/plan/plan.h"
#include "collectors/rows/selection.h"
#include "snapshot/log_row.h"

#include <sys/types.h>

struct session_options {
    const pid_t *pids;
    size_t pid_count;
    const struct selection *selection; /* outlives the session */
    bool children;
    bool is_interactive;   /* probes may be added later */
    bool wait_for_matches; /* a probe that matches nothing waits for a library or an exec */
    enum plan_returns returns;
    bool plain_plans;
    bool may_load_agent; /* into a running process, to time managed methods */
    bool may_ask;        /* for that, with a REPORT_QUESTION */
    double max_overhead; /* a share; negative for no guard */
    int64_t interval_ns;

    /* If set, tells whether the new code of a process is sure to wait for session_catch_up before
     * it runs, so that no call is missed. The code is a library's, or else that of a fork or an
     * exec. It is called on the session's thread. */
    bool (*will_hold)(const void *context, pid_t pid, bool in_library);
    const void *hold_context;

    /* The call log, if `log` is set. It is called on the session's thread and must not block. It
     * returns false for a row that it had to drop. */
    bool (*log)(void *context, const struct log_row *row);
    void *log_context;
    int64_t log_above_ns;
};
