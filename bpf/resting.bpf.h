/*
 * Following a thread through a switch costs about a microsecond, mostly in cache misses. Outside of
 * probed calls that is worth it only for threads that seldom switch, one of which may be holding a
 * lock. So a thread that has switched a few times in an *epoch* is given a rest until the next, or
 * until it leaves its CPU inside a call. One that switched often in the last epoch gets it at once.
 * Even in a call it rests, once following it has taken a few hundredths of the epoch.
 */
#pragma once

#include "bpf/slots.bpf.h"

/* In a mark: the thread rests even inside a call. */
#define RESTS_IN_CALLS (1U << 31)

enum {
    EPOCH_BITS = 26, /* of the clock: 67 ms */
    SWITCHES_AN_EPOCH = 32,
    SWITCHES_AN_EPOCH_IN_CALLS = 3000,
    THREAD_KEY_BITS = 22,
};

__u32 resting_threads[4096]; /* each is a rest_mark, at the thread's key modulo the size */

static __always_inline void epoch_update(__u64 now)
{
    if (control.epoch != (__u32)(now >> EPOCH_BITS))
        control.epoch = now >> EPOCH_BITS;
}

/* By when a rest that is under way at `now` is over. It takes a timer to begin the next epoch. */
static __always_inline __u64 rest_end_ns(__u64 now)
{
    return (now | PD_MASK(EPOCH_BITS)) + PD_LONGEST_TICK_NS;
}

static __always_inline __u32 *rest_place(__u32 key)
{
    return &resting_threads[key % (sizeof resting_threads / sizeof *resting_threads)];
}

static __always_inline __u32 rest_mark(__u32 key)
{
    return (control.epoch << THREAD_KEY_BITS | key) & ~RESTS_IN_CALLS;
}

static __always_inline bool is_resting(__u32 key)
{
    return (*rest_place(key) & ~RESTS_IN_CALLS) == rest_mark(key);
}

/* Whether a thread's own record tells if it is in a call, and no call waits for a lock. */
static __always_inline bool only_calls_matter(void)
{
    return !(control.sample_period_ns | control.has_fibers | control.has_earlier_calls |
             control.has_agent_calls | control.lock_waiters);
}

/* For a thread that is leaving its CPU. */
static __always_inline bool may_rest_on(__u32 key)
{
    if (!is_resting(key))
        return false;
    if (*rest_place(key) & RESTS_IN_CALLS)
        return !control.sample_period_ns;
    if (!only_calls_matter())
        return false;
    const struct thread *thread = thread_find(key);
    return !thread || (!thread->top.start_ns &&
                       !(thread->last_span.start_ns && handle_is_open(&thread->last_span)));
}
