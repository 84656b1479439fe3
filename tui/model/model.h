/*
 * Which stretch of time is on show, and each row's figures for it. The model holds the snapshots
 * that bound the stretch, and summarizes the rows once for each change, however often views ask.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "snapshot/history.h"
#include "snapshot/stats.h"

struct row_stats {
    const struct row *row;
    bool is_span;
    struct summary summary;       /* of the stretch */
    int64_t total_calls;          /* since attach or the last reset */
    enum accuracy count_accuracy; /* its row's, or the worst in its category */
    bool calls_at_least;          /* it was sampled in that time */
    int64_t open_calls, oldest_open_ns;
    bool oldest_at_least, stuck;
};

struct thread_choice {
    int pid, tid; /* a pid of 0 is every thread; a tid of 0, all threads of the process */
    char name[64];
};

struct model {
    /* Views read these. `now` is NULL until the first snapshot, and stands still while paused. */
    const struct snapshot *now;
    const struct snapshot *baseline;   /* the last reset, or NULL */
    const struct snapshot *drilled_at; /* when the last drill-down's probes went in, or NULL */
    const struct snapshot *comparison;
    char *comparison_name;
    struct thread_choice thread;
    bool from_file, paused, totals, net;
    uint64_t version; /* changes with anything that views build on */

    const struct snapshot *interval_start;
    struct {
        const struct snapshot *now, *interval_start, *last_tick;
    } live;
    bool drilling, resetting;
    uint64_t summarized_version;
    VEC(struct row_stats) rows;
    struct table rows_by_id;
};

void model_init(struct model *model, bool from_file);
void model_finish(struct model *model);

void model_set_snapshot(struct model *model, const struct snapshot *snapshot, bool ends_interval);
void model_set_comparison(struct model *model, const struct snapshot *old, const char *name);
void model_toggle_pause(struct model *model);
/* Counts from the latest snapshot, or from the next if that comes before the next tick. */
void model_reset(struct model *model);
/* The next snapshot with more functions becomes `drilled_at`. */
void model_expect_callees(struct model *model);
/* To be called after changing `thread`, `totals` or `net`. */
void model_touch(struct model *model);

/* Brings `rows` up to date. */
void model_summarize(struct model *model);
const struct row_stats *model_row(const struct model *model, uint32_t id);

/* Where the stretch starts. NULL is at attach, as it always is in a file. */
const struct snapshot *model_before(const struct model *model);
/* In a file, the last interval is known only from its history. NULL unless that is on show. */
const struct history_period *model_saved_interval(const struct model *model);
/* The rate in that interval of a row or event, whose `point` may be NULL. */
struct estimate model_saved_rate(const struct history_point *point, bool sampled,
                                 struct unseen unseen);
/* A row's figures in the stretch, over all threads. */
struct figures model_figures(const struct model *model, struct arena *arena, const struct row *row);
/* A split, a step or a thread's share of `row`. `old` is that part in model_before, or NULL. */
struct summary model_summarize_part(const struct model *model, const struct row *row,
                                    const struct figures *part, const struct figures *old);
/* The row's slowest calls since attach or reset, or its recent ones. Returns how many. */
size_t model_slowest(const struct model *model, const struct row *row, bool recent,
                     const struct slow_call *calls[SLOWEST_KEPT]);
/* Some of its calls since attach or reset may not have been seen. */
bool model_missed_calls(const struct model *model, const struct row *row);
bool model_shows_thread(const struct model *model, int pid, int tid);

struct model_text {
    char text[64];
};

/* "last 1s", "totals" or "since reset". */
struct model_text model_stretch_text(const struct model *model);
const char *model_totals_text(const struct model *model);

struct summary summary_unknown(void);
/* Unknown if `now` is. */
int64_t model_difference(int64_t now, int64_t before);
/* Tells apart threads that were given the same id. */
uint64_t thread_key(const struct thread *thread);
