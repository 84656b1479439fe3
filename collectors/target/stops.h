/*
 * When the target's processes were stopped by a signal or a debugger, or frozen with their cgroup.
 * A call is not to blame for that time, so it does not count towards the call's limit.
 *
 * Stops are found by looking at a process every so often, so their ends are known only as well as
 * that. A stop is taken to begin at the look before it and to end at the look after it.
 */
#pragma once

#include "collectors/target/target.h"

struct stops *stops_create(void);
void stops_destroy(struct stops *stops);

/* Starts a round of looks, with the process that the user named. A watchdog makes rounds come more
 * often. */
void stops_begin_round(struct target *target, int64_t now_ns, bool has_watchdog);
/* Looks at a process, once in a round. */
void stops_look(struct target *target, const struct process *process);

/* For how long the process was stopped between two moments. */
int64_t stops_between(const struct stops *stops, pid_t pid, int64_t from_ns, int64_t to_ns);
/* For how long the process was not stopped, from `from_ns` to the last look. That leaves out the
 * time for which perfdash itself was stopped, since the two are often stopped together. */
int64_t stops_unstopped_since(const struct stops *stops, pid_t pid, int64_t from_ns);
/* For how long, in all, any process that was looked at has been stopped. */
int64_t stops_total_ns(const struct stops *stops);
