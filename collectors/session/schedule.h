/* What a session's thread does, and when: it waits for the kernel, its timers and its user. */
#pragma once

#include "collectors/session/engine.h"

struct schedule {
    struct engine *engine;
    struct rings *rings;
    int epoll_fd;
    int64_t next_tick_ns, next_sweep_ns, next_check_ns;
    const struct snapshot *last_tick;
    bool exit_reported;
};

/* `wake_fd` ends a wait when it is readable. Finish it also after a failure. */
bool schedule_init(struct schedule *schedule, struct engine *engine, int wake_fd,
                   struct error *error);
void schedule_finish(struct schedule *schedule);

/* Does what is due, and then waits until there may be more. */
void schedule_step(struct schedule *schedule);
/* Checks the open calls, and reports a snapshot. */
void schedule_report(struct schedule *schedule, enum report_kind kind, int tag);
/* Stops counting, and makes the last snapshot. */
const struct snapshot *schedule_stop(struct schedule *schedule);
