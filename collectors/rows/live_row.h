/* What is being probed: the live side of each function, span and event of the snapshot. */
#pragma once

#include "base/table.h"
#include "bpf/shared.h"
#include "collectors/rows/selection.h"

struct engine;

enum row_kind {
    ROW_FUNCTION,
    ROW_SPAN,
    ROW_EVENT,
};

enum use_kind {
    USE_ENTRY,        /* also an event's site, and a lap */
    USE_OWN_EXIT,     /* in the function itself */
    USE_FOREIGN_EXIT, /* in a function that it jumps to, where other calls pass too */
    USE_LEAVE,        /* where it can end without a return, which no caller's probe would see */
    USE_CALLER_EXIT,  /* after a call to it */
    USE_JUMP,         /* one of its own tail jumps, at which its time ends while it is cut */
};

struct use {
    struct uprobe *uprobe;
    struct pd_action *action;
    enum use_kind kind;
};

/* Where a function's exits are seen. */
enum exit_mode {
    EXITS_PLANNED,
    EXITS_CALLERS, /* see overhead/caller_exits.h */
    EXITS_CUT,     /* see overhead/cuts.h */
};

/* What a sampled row's probes do while they are in: see overhead/guard.h. */
enum turn_phase {
    TURN_TIMING,
    TURN_DRAINING, /* after timing: no call is taken, and those that are open can end */
    TURN_COUNTING,
};

/* A row is one function, however many builds of its file there are. */
struct instance {
    struct image *image;
    uint64_t address;
};

struct live_row {
    uint32_t id; /* also its index among the kernel's rows */
    enum row_kind kind;
    const char *name, *symbol, *module;
    struct probe_rule rule; /* all that the rules say of it */
    bool hidden;            /* it only serves a span */
    struct pd_row *kernel;
    struct pd_figures *figures;

    VEC(struct instance) instances;
    VEC(struct use) uses;
    VEC(struct probe_site) plan;
    VEC(const char *) notes;
    const char *exits_note;        /* the one of them that is only about its end, or NULL */
    VEC(struct live_row *) points; /* a span's */
    VEC(const char *) step_names;
    VEC(const struct pd_split *) splits;
    bool timed, trampoline, fiber;
    int64_t floor_ns;

    enum row_state state;
    bool placed; /* its probes are wanted now */
    enum turn_phase phase;
    bool exits_were_in;            /* as of the last change to the links */
    bool counting;                 /* they are in place, and the kernel counts */
    int64_t since_ns;              /* when `counting` or `state` last changed */
    int64_t probed_ns, skipped_ns; /* up to then */

    /* The rest is kept for each row by the module named above it. */

    /* overhead/caller_exits.h, with cover.h */
    enum exit_mode exits, next_exits;
    bool callers_wanted, direct_callers_covered, keeps_planned_exits;
    bool pressed; /* it changed its exits because the probes were over the limit */
    uint32_t new_callers;
    int64_t retune_ns;
    uint64_t abandoned_seen;
    double planned_share; /* of one CPU: what its planned exits cost */

    /* overhead/cuts.h */
    bool has_been_cut;

    /* overhead/unseen.h */
    struct unseen unseen;
    uint64_t accrued_calls; /* these two as of the last accrual */
    int64_t accrued_skipped_ns;

    /* watcher/found_calls.h */
    uint32_t found_figures; /* 0 until it is needed */

    /* overhead/meter.h */
    uint64_t calls_seen, charged_calls;
    double cost_ns;

    /* collect/snapshot_rows.h */
    const char *file;
    int line;
    bool source_sought;
    int64_t calls_shown;

    /* calls/slow_calls.h */
    struct evidence *evidence;
    int64_t window; /* of its recent slow calls */

    /* in_flight/open_calls.h */
    uint32_t open_count; /* as of the last scan */

    /* in_flight/earlier_calls.h */
    bool stacks_searched; /* for calls that began before it was probed */
};

struct row_list VEC_OF(struct live_row *);

struct live_rows {
    struct row_list all;       /* their ids are consecutive */
    struct row_list held_back; /* those that are sampled or paused, as of the last refresh */
    size_t cut_count;          /* likewise */
    struct table by_address;   /* image and address to a function */
    struct table by_name;
    bool has_stuck_limits;
    bool some_held_back; /* by the overhead guard, now or earlier */
};

void live_rows_finish(struct live_rows *set);
void live_rows_refresh(struct live_rows *set);

/* A new row, not yet placed. NULL if there is no room. Strings must outlive the session. */
struct live_row *live_rows_add(struct engine *engine, enum row_kind kind, const char *name,
                               const struct probe_rule *rule);
struct live_row *live_rows_get(const struct engine *engine, uint32_t id);
struct live_row *live_rows_at(const struct engine *engine, const struct image *image,
                              uint64_t address);
void live_rows_add_instance(struct engine *engine, struct live_row *row, struct instance instance);
/* Keeps a copy of `note`, once. */
void row_add_note(struct engine *engine, struct live_row *row, const char *note);

bool row_wants(const struct live_row *row, const struct use *use);
/* Whether the probes that end its open calls are in place. */
bool row_has_exits(const struct live_row *row);
/* The index of its field with this name, or -1. */
int row_field(const struct live_row *row, const char *name);

void row_set_state(struct live_row *row, enum row_state state);
/* Opens or closes the kernel's gate, and keeps the row's clocks. */
void row_set_counting(struct live_row *row, bool counting);
void row_clocks(const struct live_row *row, int64_t now_ns, int64_t *probed_ns,
                int64_t *skipped_ns);
