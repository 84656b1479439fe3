/* What a session sends to its user. */
#pragma once

#include "snapshot/row_edits.h"

enum report_kind {
    REPORT_TICK,       /* `snapshot`, once an interval */
    REPORT_REQUESTED,  /* `snapshot` and `tag`, for session_request_snapshot */
    REPORT_CHANGED,    /* `snapshot`, after probes were added or removed */
    REPORT_STUCK,      /* `snapshot`, in which more open calls have become stuck */
    REPORT_EXITED,     /* `snapshot`: the last target process has gone, and ticks stop */
    REPORT_CAUGHT_UP,  /* `tag`, for session_catch_up */
    REPORT_PARAMETERS, /* `parameters` */
    REPORT_NOTICE,     /* `text` */
    REPORT_QUESTION,   /* `text`: why an agent is needed. Yes is session_allow_agent */
    REPORT_FAILURE,    /* `text`: a request could not be met, and the session goes on */
};

struct report {
    enum report_kind kind;
    const struct snapshot *snapshot;
    int tag;
    char *text;
    const struct parameter_listing *parameters;
};

void report_finish(struct report *report);
