/*
 * The episodes of fibers that are on no thread. Their runtime parks and resumes them without the
 * kernel, and probes there would cost a busy program too much. So each fiber that has a call open
 * is looked at from outside, every few milliseconds at first, and less often as the call ages. A
 * look stands for the time since the one before.
 */
#pragma once

#include "base/clock.h"
#include "collectors/maps/slots.h"
#include "collectors/why/present.h"
#include "collectors/why/readiers.h"

#define FIBER_POLL_NS (4 * NS_PER_MS)

/* Set the members above the gap, and zero the rest. */
struct fiber_polls {
    struct target *target;
    struct timeline *timeline;
    struct present *present;
    struct readiers *readiers;

    struct table by_key;  /* the fibers that are looked at, by timeline_key */
    struct handles young; /* calls that are still too young for that */
};

void fiber_polls_finish(struct fiber_polls *polls);
/* Finds the calls that have begun, and takes the looks that are due. */
void fiber_polls_run(struct fiber_polls *polls);
/* For a call that is not in the kernel's table, and is known to have been on the fiber from
 * `since_ns` on. */
void fiber_polls_watch(struct fiber_polls *polls, const struct process *process, uint64_t fiber,
                       int64_t since_ns, int64_t until_ns);
void fiber_polls_on_readying(struct fiber_polls *polls, const struct pd_readying *record);

/* The fiber's last episode, which is not in the timeline yet. If the next look was not due long
 * before `end_ns`, it is taken to have lasted until then. False if there is none. */
bool fiber_polls_last(const struct fiber_polls *polls, uint64_t key, int64_t end_ns,
                      struct episode *episode);
