/*
 * Hardware watchpoints, through perf events. Nothing is written to the thread, and no signal goes
 * to it. Each disables itself after a few hits, so a perfdash that is stopped cannot slow the
 * thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    WATCHPOINTS_A_THREAD = 4 /* debug registers */
};

struct watchpoint_event {
    int event_fd, link_fd;
};

/* Runs the program, with this cookie, when the thread reads or writes the word at `address`. The
 * event is disabled until it is given hits. False, with errno set, on failure. */
bool watchpoint_open(struct watchpoint_event *event, pid_t tid, uint64_t address, int program_fd,
                     uint64_t cookie);
/* Enables it for so many more hits. */
bool watchpoint_allow(const struct watchpoint_event *event, int hits);
void watchpoint_close(const struct watchpoint_event *event);

/* Opens one that never fires, on the calling thread. Returns its descriptor, or a negative errno if
 * there are no watchpoints here. While it is open, others open in microseconds: the first event on
 * any thread of a machine waits for the kernel. */
int watchpoint_open_idle(void);
