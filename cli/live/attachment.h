/* What perfdash is attached to at present. The parts of the event loop share one of these. */
#pragma once

#include "collectors/session/session.h"

struct attachment {
    struct session *session;       /* NULL until the probes are in */
    const struct snapshot *latest; /* NULL until the session's first report */
    pid_t main_pid;                /* the process whose functions the picker lists */
    bool is_held;                  /* the command of `run` still waits for its first probes */
    bool has_exited;
};

/* The tag of a request for a snapshot is an enum destination, or this if it is not to be saved. */
enum {
    FOR_A_LOOK = -1
};
