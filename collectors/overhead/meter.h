/*
 * The overhead meter estimates what the probes cost the target: the hits at each uprobe, times the
 * calibrated cost of one hit. It reads the hit counters several times a second. The time between
 * two reads is a *window*.
 *
 * To *charge* the rows is to divide that cost among the rows that use each uprobe. This takes a
 * pass over all rows, so one charge may cover several windows.
 *
 * The share in the dashboard's header is of the target's CPU time, or of the time of the thread
 * that is slowed the most if that share is larger.
 */
#pragma once

#include "collectors/attach/uprobes.h"

struct meter_window {
    int64_t length_ns, cost_ns;
    int64_t basis_ns; /* the target's CPU time, or the length if that is more */
};

/* What a row has been charged for its probes. */
struct row_charge {
    uint64_t calls_seen;    /* since attach */
    uint64_t charged_calls; /* in the stretch of the last charge */
    double cost_ns;         /* since attach */
};

/* Set the members above the gap, and zero the rest. */
struct meter {
    struct target *target;
    struct live_rows *live_rows;
    struct uprobes *uprobes;
    struct costs *costs;
    double limit; /* --max-overhead as a share; negative for none */

    struct table by_row;
    int64_t read_ns, cpu_ns;
    int64_t length_ns, cost_ns, basis_ns; /* since attach */
    double calibrated_cost_ns;            /* what cost_ns would be with no slowdown */
    int64_t charged_ns;                   /* the part of cost_ns that the rows have been charged */
    struct meter_window last;
    int64_t earlier_length_ns; /* of the window before the last */
    double older_length_ns;    /* of those before, weighted as a uprobe's older_hits are */
    /* The rows are charged after each window, unless it was quiet or they are many. The charged
     * hits of uprobes and calls of rows are of the stretch that the last charge was for. */
    int64_t charge_length_ns, uncharged_length_ns;
    uint64_t charges;
    int64_t shown_cost_ns, shown_basis_ns; /* as of the last share that was worked out */
    double share;
    double thread_share; /* the worst that the kernel has lately reported */
    int64_t thread_share_ns;
    bool in_counting_turn;
};

void meter_finish(struct meter *meter);
struct row_charge *meter_charge_of(struct meter *meter, const struct live_row *row);
/* Ends a window: sets the uprobes' recent hits, and may charge the rows. */
void meter_read(struct meter *meter);
/* Sets the uprobes' blamed hits: those of the last two windows. A burst fills only a small part of
 * these, so for one that is, the uprobes that were hit at their usual rate get none. */
void meter_blame(struct meter *meter, bool is_burst);
/* Sets what the kernel charges for a hit at each uprobe. In a counting turn, that is less. */
void meter_set_prices(struct meter *meter, bool in_counting_turn);
/* Whether the last window cost next to nothing. */
bool meter_is_quiet(const struct meter *meter);
/* Whether it was over --max-overhead. */
bool meter_is_over_limit(const struct meter *meter);
/* Scales what an empty function would read (kernel/hit_costs.h) to the CPU's mean speed so far. */
int64_t meter_floor_ns(const struct meter *meter, int64_t calibrated_ns);
/* Sets the snapshot's overhead. */
void meter_collect(struct meter *meter, struct snapshot *snapshot);

/* What the uprobe has cost in the last window. */
int64_t uprobe_recent_cost_ns(const struct uprobe *uprobe);
/* What it has cost in the stretch of the last charge. */
int64_t uprobe_charged_cost_ns(const struct uprobe *uprobe);
