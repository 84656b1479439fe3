/*
 * The calls that have not returned. The kernel cannot tell one that is under way from one that was
 * left by an exception, a longjmp or the end of its thread, so they are checked here, and those
 * that were left are ended. A call is stuck only if it was seen on its thread's stack.
 */
#pragma once

#include "collectors/watcher/watcher.h"

struct open_calls *open_calls_create(struct live_rows *live_rows, struct watcher *watcher,
                                     struct explainer *explainer);
void open_calls_destroy(struct open_calls *open_calls);

enum check_depth {
    CHECK_DUE, /* each call less often as it ages, and those that may be stuck */
    CHECK_ALL, /* every call, with its stack, for a snapshot */
};

/* Returns whether a call has newly become stuck. */
bool open_calls_check(struct open_calls *open_calls, enum check_depth depth);
/* Whether a sampled row has an open call that the watcher could not follow exactly. */
bool open_calls_need_exits(struct open_calls *open_calls);
/* Hands the open calls of rows that have just been cut to the watcher. */
void open_calls_hand_over_cut(struct open_calls *open_calls);
/* The same for rows that are about to lose all of their exits. What it cannot follow is untimed. */
void open_calls_drop_stopped(struct open_calls *open_calls);
/* Ends, as untimed, those of a process whose probes were out for a moment. */
void open_calls_drop_process(struct open_calls *open_calls, int pid);
/* Lets those from a caller that has just got its probe be timed, if they are still under way. */
void open_calls_cover(struct open_calls *open_calls, uint32_t row_id, uint64_t return_address);
/* Looks for calls of newly placed rows that began before their probes were there. */
void open_calls_find_earlier(struct open_calls *open_calls);

/* Lists them in the snapshot, and its deadlocks. */
void open_calls_collect(struct open_calls *open_calls, struct snapshot *snapshot);

/* How many of the row's calls open_calls_collect last found in the kernel's table. */
int64_t open_calls_count(const struct open_calls *open_calls, const struct live_row *row);
