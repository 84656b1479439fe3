/*
 * The thread watcher finds long calls while their probes are out. Its cost does not depend on the
 * rate of calls. It runs only while the guard holds some row back, or a cut row is being called.
 *
 * 1. The kernel samples each running thread of the target every 15 ms, at a timer tick or as it
 *    leaves its CPU. A thread whose samples stop has blocked, and is looked at once where it lies.
 * 2. A look shows which watched functions are on the stack. It cannot tell one long call from many
 *    short ones, so strand.h proves that a call goes on: mostly by a hardware watchpoint on its
 *    return address, which the return must read.
 * 3. A call that proves long goes to the open calls and the watchdog, and at its end to the slowest
 *    calls and the log. It stays out of the histogram, which would no longer be a fair sample.
 *
 * The watcher also follows the calls that are open when a turn of sampling ends, to their own end.
 */
#pragma once

#include "collectors/calls/earlier_call.h"
#include "collectors/watcher/handles.h"

struct watcher *watcher_create(const struct watcher_handles *handles);
void watcher_destroy(struct watcher *watcher);

/* Call it once the maps are loaded, if there is a guard. It says so if there are no watchpoints. */
void watcher_prepare(struct watcher *watcher);
/* Call it before rows are held back. It stops by itself when it is no longer needed. */
void watcher_start(struct watcher *watcher);
/* Takes in what has happened, if that is due or `at_once`. Returns when to call it next. */
int64_t watcher_poll(struct watcher *watcher, bool at_once);

/* Whether a call could be followed exactly, by a watchpoint of its own. */
bool watcher_can_follow_exactly(const struct watcher *watcher, const struct pd_call *call);
/* Takes on an open call whose exits are about to go; false if it cannot. Call watcher_arm after the
 * last of them, while the exits are still in. */
bool watcher_follow(struct watcher *watcher, struct pd_handle handle, const struct pd_call *call);
/* Likewise for a call from before attach. */
void watcher_adopt(struct watcher *watcher, const struct earlier_call *call);
void watcher_arm(struct watcher *watcher);
bool watcher_follows(const struct watcher *watcher, struct pd_handle handle,
                     const struct pd_call *call);

/* Returns whether a call that it has found has newly become stuck. */
bool watcher_check(struct watcher *watcher);
/* Appends the long calls that it has found and that are still open. */
void watcher_list(struct watcher *watcher, struct arena *arena, struct open_call_list *list);
