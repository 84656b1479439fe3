/*
 * The calls that have not returned. The kernel cannot tell one that is under way from one that was
 * left by an exception, a longjmp or the end of its thread, so they are checked here, and those
 * that were left are ended. A call is stuck only if it was seen on its thread's stack.
 */
#pragma once

#include "snapshot/snapshot.h"

struct engine;

struct open_calls *open_calls_create(void);
void open_calls_destroy(struct open_calls *open_calls);

enum check_depth {
    CHECK_DUE, /* each call less often as it ages, and those that may be stuck */
    CHECK_ALL, /* every call, with its stack, for a snapshot */
};

/* Returns whether a call has newly become stuck. */
bool open_calls_check(struct engine *engine, enum check_depth depth);
/* Whether a sampled row has an open call that the watcher could not follow exactly. */
bool open_calls_need_exits(struct engine *engine);
/* Hands the open calls of rows that have just been cut to the watcher. */
void open_calls_hand_over_cut(struct engine *engine);
/* The same for rows that are about to lose all of their exits. What it cannot follow is untimed. */
void open_calls_drop_stopped(struct engine *engine);
/* Ends, as untimed, those of a process whose probes were out for a moment. */
void open_calls_drop_process(struct engine *engine, int pid);
/* Lets those from a caller that has just got its probe be timed, if they are still under way. */
void open_calls_cover(struct engine *engine, uint32_t row_id, uint64_t return_address);
/* Looks for calls of newly placed rows that began before their probes were there. */
void open_calls_find_earlier(struct engine *engine);

/* Lists them in the snapshot, and sets each row's `open_count`. */
void open_calls_collect(struct engine *engine, struct snapshot *snapshot);
