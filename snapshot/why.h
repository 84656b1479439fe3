/*
 * A call's explanation (struct why) in words. The dashboard, the report and the watchdog all say
 * the same:
 *
 *     42.0ms in pthread_mutex_lock under read_cache, on cache_lock, held by thread indexer in
 *     rebuild_index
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
