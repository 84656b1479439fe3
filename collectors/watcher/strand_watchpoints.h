/* Giving the few watchpoints that a thread has to the calls of a strand that need them most. */
#pragma once

#include "collectors/watcher/handles.h"
#include "collectors/watcher/strand.h"

/* If the machine has none, the calls go without, and `*code` is the errno that says why. */
struct watchpoints *watchpoints_create(struct maps *maps, int *code);
void watchpoints_destroy(struct watchpoints *watchpoints);
bool watchpoints_exist(const struct watchpoints *watchpoints);

/* For a thread. */
void watchpoints_assign(struct watcher_handles *handles, struct strand *strand);
/* A fiber can run on any thread, so its watchpoint takes a register of each. Only its outermost
 * call gets one. False if none is free. */
bool watchpoints_assign_to_fiber(struct watcher_handles *handles, struct strand *strand);
/* Call it when the fiber's stack may have moved, or its process may have new threads. */
void watchpoints_follow_fiber(struct watcher_handles *handles, struct strand *strand);

struct watchpoint_news {
    int64_t ended_ns; /* 0 while the call goes on */
    bool has_returned;
};

/* One that has been used up by mere reads is released. */
struct watchpoint_news watchpoint_read(struct watchpoints *watchpoints, struct strand_call *call);
/* INT64_MAX if the call has none. */
int64_t watchpoint_armed_ns(const struct strand_call *call);
void watchpoint_release(struct watchpoints *watchpoints, struct strand_call *call);
