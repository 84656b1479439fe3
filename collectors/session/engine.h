/*
 * The state of a session, shared by its parts. All of it belongs to the session's thread.
 *
 *   attach/    from the selection to probes in each process
 *   overhead/  what the probes cost, and making them cost less
 *   watcher/   finding long calls while their probes are out
 *   poll/      from the kernel's maps to a snapshot
 */
#pragma once

#include "collectors/attach/escapes.h"
#include "collectors/attach/overlay.h"
#include "collectors/attach/uprobes.h"
#include "collectors/kernel/features.h"
#include "collectors/maps/maps.h"
#include "collectors/overhead/caller_exits.h"
#include "collectors/overhead/costs.h"
#include "collectors/overhead/meter.h"
#include "collectors/rows/live_row.h"
#include "collectors/session/session.h"
#include "collectors/stacks/inspect.h"
#include "collectors/target/journal.h"
#include "collectors/target/processes.h"

struct engine {
    struct session_options options;
    struct features features;
    struct costs costs;
    struct arena *arena; /* names and frames, which every snapshot keeps */
    int64_t started_ns;  /* when counting began */
    int64_t wall_offset_ns;

    struct maps *maps;
    struct link_closer *closer;
    struct image_cache *images;
    struct unwinder *unwinder;
    struct inspector *inspector;

    struct rules *rules;
    struct live_rows live_rows;
    struct uprobes uprobes;
    struct escapes escapes;
    struct processes processes;
    struct liveness *liveness;
    struct lower_files lower_files;
    struct journal journal;

    struct meter meter;
    struct guard *guard;
    struct cover *cover;
    VEC(struct new_caller) new_callers;
    struct cut_retry {
        int64_t at_ns, wait_ns;
    } cut_retry;
    struct unseen_estimator *unseen;
    struct watcher *watcher;
    struct watchpoints *watchpoints; /* NULL without a guard */
    struct threads *threads;
    struct open_calls *open_calls;
    struct stops *stops;
    struct callers *callers;
    struct tree *tree;
    uint32_t splits_seen;
    uint64_t last_log_serial, charges_reviewed;
    int64_t evidence_due_ns, quiet_review_ns;
};

/* Attaches. Finish it also after a failure. */
bool engine_init(struct engine *engine, const struct session_options *options, struct error *error);
void engine_finish(struct engine *engine);
