/*
 * A live row is one function, span or event that is being probed: what it is, which uprobes it
 * uses, and whether it is counting. collect/ turns it into a row of each snapshot. A module that
 * needs more for each row keeps that in a table of its own, by the row's id.
 */
#pragma once

#include "collectors/rows/selection.h"
#include "collectors/target/target.h"

enum {
    MOST_SHOWN_SITES = 64 /* of a row's plan */
};

enum row_kind {
    ROW_FUNCTION,
    ROW_SPAN,
    ROW_EVENT,
};

enum use_kind {
    USE_ENTRY,        /* also an event's site, and a loop back to the entry */
    USE_OWN_EXIT,     /* in the function itself */
    USE_FOREIGN_EXIT, /* in a function that it jumps to, where other calls pass too */
    USE_LEAVE,        /* where it can end without a return, which no caller's probe would see */
    USE_CALLER_EXIT,  /* after a call to it */
    USE_JUMP,         /* one of its own tail jumps, at which its time ends while it is cut */
};

/* A row relies on one action at one uprobe. */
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

/* A function in one file. A row has several if processes run different builds of that file. */
struct instance {
    struct image *image;
    uint64_t address;
};

/* A function's inlined copies, or a line's code, in one file. */
struct row_snippets {
    struct image *image;
    struct snippets *snippets;
    bool stand_alone; /* the row's instance there is no function, but an address in one of them */
};

struct live_row {
    uint32_t id; /* also its index among the kernel's rows */
    enum row_kind kind;
    const char *name, *symbol, *module;
    const char *frame_name; /* what stacks call it; NULL if that is `name` */
    const char *file;       /* of its source, or NULL; see sources.h */
    int line;
    bool source_sought;
    struct probe_rule rule;  /* all that the rules say of it */
    bool hidden;             /* it only serves a span */
    bool is_edited;          /* its rule has changed since it was made: see attach/editing.h */
    int64_t fields_since_ns; /* what a call captured before then is in another order */
    struct pd_row *kernel;
    struct pd_figures *figures;

    VEC(struct instance) instances;
    VEC(struct row_snippets) snippets;
    VEC(struct use) uses;
    VEC(struct probe_site) plan;
    VEC(const char *) notes;
    const char *exits_note; /* the one of them that is only about its end, or NULL */
    const char *absence;    /* why its probes are not, or were not, in some process; or NULL */
    VEC(struct live_row *) points; /* a span's */
    VEC(const char *) step_names;
    bool timed, trampoline, on_fiber;
    bool has_untimed_copies;
    enum accuracy count_accuracy;
    bool shares_exits;                 /* of its copies, with code that is in no call of it */
    const struct coroutine *coroutine; /* if its calls are made of resumptions; otherwise NULL */
    bool hides_drops;                  /* its coroutine can be dropped where there is no probe */
    int64_t floor_ns;

    enum row_state state;
    bool placed; /* its probes are wanted now */
    enum turn_phase phase;
    bool exits_were_in;            /* as of the last change to the links */
    bool counting;                 /* they are in place, and the kernel counts */
    int64_t since_ns;              /* when `counting` or `state` last changed */
    int64_t probed_ns, skipped_ns; /* up to then */

    /* A change of exits goes in steps, so that every call has one. `next_exits` is set first. */
    enum exit_mode exits, next_exits;
    bool callers_wanted;      /* its uses of kind USE_CALLER_EXIT are to be in place */
    bool keeps_planned_exits; /* they must not move to its callers */
    bool has_been_cut;
};

struct row_list VEC_OF(struct live_row *);

struct live_rows {
    struct target *target;
    struct maps *maps;
    int64_t stuck_after_ns; /* for rows with no limit of their own; 0: none */

    struct row_list all;       /* their ids are consecutive */
    struct row_list held_back; /* those that are sampled or paused, as of the last refresh */
    size_t cut_count;          /* likewise */
    struct table by_address;   /* image and address to a function */
    struct table by_name;
    struct table bodies; /* see bodies.h */
    bool has_stuck_limits;
    bool some_held_back; /* by the overhead guard, now or earlier */
};

struct live_rows *live_rows_create(struct target *target, int64_t stuck_after_ns);
void live_rows_destroy(struct live_rows *set);
/* Brings `held_back` and `cut_count` up to date. */
void live_rows_refresh(struct live_rows *set);

/* A new row, not yet placed. NULL if there is no room. Strings must outlive the session. */
struct live_row *live_rows_add(struct live_rows *live_rows, enum row_kind kind, const char *name,
                               const struct probe_rule *rule);
struct live_row *live_rows_get(const struct live_rows *live_rows, uint32_t id);
struct live_row *live_rows_at(const struct live_rows *live_rows, const struct image *image,
                              uint64_t address);
void live_rows_add_instance(struct live_rows *live_rows, struct live_row *row,
                            struct instance instance);
/* Keeps a copy of `note`, once. */
void row_add_note(struct live_rows *live_rows, struct live_row *row, const char *note);
/* The same, in place of any note that begins with `start`. */
void row_replace_note(struct live_rows *live_rows, struct live_row *row, const char *start,
                      const char *note);

/* Whether the probes that end its open calls are in place. */
bool row_has_exits(const struct live_row *row);
/* False if something is known to keep one of its probes out of the process. */
bool row_is_live_in(const struct live_row *row, const struct process *process);
/* False if there are processes, and it is live in none of them. */
bool row_is_live(const struct live_rows *live_rows, const struct live_row *row);
/* Whether its long calls are the thread watcher's to find, since its probes may miss them. */
bool row_is_watched(const struct live_row *row);
/* A frame that stands for a function's row, at its start. */
const struct frame *row_frame(struct arena *arena, const struct live_row *row);
/* A snapshot's row with its identity, state, rule and clocks, and as yet no figures. */
struct row row_describe(struct arena *arena, const struct live_row *row, int64_t now_ns);
/* The index of its field with this name, or -1. */
int row_field(const struct live_row *row, const char *name);

void row_set_state(struct live_row *row, enum row_state state);
/* Opens or closes the kernel's gate, and keeps the row's clocks. */
void row_set_counting(struct live_row *row, bool counting);
void row_clocks(const struct live_row *row, int64_t now_ns, int64_t *probed_ns,
                int64_t *skipped_ns);
