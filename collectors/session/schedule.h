/* What a session's thread does, and when: it waits for the kernel, its timers and its user. */
#pragma once

#include "collectors/maps/rings.h"
#include "collectors/session/parts.h"

struct schedule {
    struct parts *parts;
    struct ring *notices, *slow_calls, *log, *splits;
    int epoll_fd;
    int64_t next_tick_ns, next_sweep_ns, next_check_ns, next_look_ns;
    const struct snapshot *last_tick;
    bool exit_reported;
};

/* `wake_fd` ends a wait when it is readable. Finish it also after a failure. */
bool schedule_init(struct schedule *schedule, struct parts *parts, int wake_fd,
                   struct error *error);
void schedule_finish(struct schedule *schedule);

/* Takes all of the notices of forks, execs and threads that are waiting. */
void schedule_take_notices(struct schedule *schedule);
/* Does what is due, and then waits until there may be more. */
void schedule_step(struct schedule *schedule);
/* Checks the open calls, and reports a snapshot. */
void schedule_report(struct schedule *schedule, enum report_kind kind, int tag);
/* Stops counting, and makes the last snapshot. */
const struct snapshot *schedule_stop(struct schedule *schedule);
