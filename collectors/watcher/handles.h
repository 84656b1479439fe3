/* What the files of watcher/ work with. */
#pragma once

#include "collectors/calls/log_feed.h"
#include "collectors/rows/callers.h"
#include "collectors/why/explainer.h"

struct watcher_handles {
    struct target *target;
    struct maps *maps;
    struct live_rows *live_rows;
    struct callers *callers;
    struct slow_call_lists *slow_calls;
    struct log_feed *log_feed;
    struct explainer *explainer;
    struct watchpoints *watchpoints; /* the watcher's own; NULL until watcher_prepare */

    /* Told of each sample of a thread. */
    void (*on_usage)(void *context, pid_t tid, const struct pd_thread_usage *usage);
    void *context;
};
