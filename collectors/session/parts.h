/*
 * The parts of a session. This is the one place that knows them all: it makes them, gives each the
 * handles that it needs, and connects their callbacks. They all belong to the session's thread.
 */
#pragma once

#include "collectors/collect/collector.h"
#include "collectors/overhead/guard.h"
#include "collectors/session/options.h"

struct parts {
    struct session_options options;
    struct features features;
    struct error no_kernel; /* why there can be no probes; of kind ERROR_NONE if there can */
    bool may_use_bpf;
    struct costs costs;
    struct link_closer *closer;

    struct maps *maps;
    struct target *target;
    struct live_rows *live_rows;
    struct callers *callers;
    struct tree *tree;
    struct uprobes uprobes;
    struct escapes escapes;
    struct probes *probes;
    struct explainer *explainer;
    struct slow_call_lists *slow_calls;
    struct log_feed log_feed;
    struct watcher *watcher;
    struct open_calls *open_calls;
    struct meter meter;
    struct cover *cover;
    struct caller_exits *caller_exits;
    struct unseen_estimator *unseen;
    struct guard *guard;
    struct monitors *monitors;
    struct managed *managed; /* one of the monitors */
    struct collector collector;
};

/* Attaches. Finish them also after a failure. They must not move. */
bool parts_init(struct parts *parts, const struct session_options *options, struct error *error);
/* Gives each rule to the probes or to a monitor. */
bool parts_add(struct parts *parts, const struct selection *selection, struct error *error);
void parts_finish(struct parts *parts);
