/*
 * A call's explanation (struct why) in words. The dashboard, the report and the watchdog all say
 * the same:
 *
 *     42.0ms blocked in pthread_mutex_lock under read_cache, on cache_lock, held by thread
 *     indexer in rebuild_index
 *
 * The text holds the target's names as they are, so it must be cleaned where it is shown.
 */
#pragma once

#include "snapshot/snapshot.h"

/* Why a thread or a goroutine was blocked. */
#define REASON_MUTEX "mutex"
#define REASON_CHANNEL "channel"
#define REASON_NETWORK "network"
#define REASON_SLEEP "sleep"
#define REASON_CONDITION "condition" /* also a wait group */
#define REASON_AWAIT "await"         /* an async call, which is on no thread meanwhile */
#define REASON_COLLECTOR "garbage collector"
#define REASON_STOPPED "stopped" /* by a signal, a debugger or the freezer */
#define REASON_DEADLOCK "deadlock"
/* Why it was runnable, other than that the CPUs were busy. */
#define REASON_THROTTLED "throttled" /* its cgroup had used up its quota */
#define REASON_STOLEN "stolen"       /* the hypervisor or interrupts had its CPU */

/* The wakers that are no thread. */
#define WAKER_TIMER "timer"
#define WAKER_DISK "disk"
#define WAKER_NETWORK "network"

int64_t why_unexplained_ns(const struct why *why, int64_t call_ns);

/* The part that tells most. Parts that differ only in detail count as one here, so this may be a
 * sum. Its `ns` is 0 if there are no parts. */
struct why_part why_lead(const struct why *why);

/* How many frames from `index` on are shown as one line: at least 1. The .NET runtime is stripped,
 * and puts a dozen nameless frames between a wait and the method that waits. */
size_t stack_run_length(const struct stack *stack, size_t index);

/* The caller frees each of these texts. */

/* "blocked in fsync under commit, on /data/log, waiting for the disk", or "running in parse". */
char *why_part_text(const struct why_part *part);
/* The time and the text of the lead. NULL if there are no parts. */
char *why_sentence(const struct why *why, bool ascii);
/* A few words for the lead, the same for calls with the same cause: "waiting for cache_lock". */
char *why_cause(const struct why *why);
/* "held by thread indexer" or "woken by a timer", for a heading over its stack. */
char *waker_text(const struct waker *waker);
/* "a (101) waits for lock_b, held by b (102), which waits for lock_a, held by a (101)". */
char *deadlock_sentence(const struct snapshot *snapshot, const struct deadlock *deadlock);
/* NULL if the snapshot does not describe it. */
const struct deadlocked_thread *deadlocked_thread(const struct snapshot *snapshot, int tid);
