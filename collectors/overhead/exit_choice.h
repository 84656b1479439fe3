/*
 * Whether a row's exit probes should move to its callers, or back, as pure functions of what the
 * meter has seen. caller_exits.h explains the move, and carries it out.
 */
#pragma once

#include "collectors/overhead/meter.h"

struct exit_facts {
    const struct live_row *row; /* with the hits at its uprobes in the meter's last charge */
    struct row_charge charge;
    int64_t length_ns;        /* of that charge */
    uint64_t untimed;         /* since attach */
    uint64_t newly_abandoned; /* these two since its exits moved */
    uint32_t new_callers;
    double planned_share; /* of one CPU: what its planned exits cost */
};

/* What the row's present uses of one kind have cost in the last charge, and how often they were
 * hit. */
int64_t uses_cost_ns(const struct live_row *row, enum use_kind kind, uint64_t *hits);
/* What dropping its exits would have saved. Other rows may keep a shared one in place. */
int64_t exits_saving_ns(const struct live_row *row);

/* `caller_hit_ns` is the cost of one hit at a caller. With `pressed`, the guard would otherwise
 * sample the row, so fewer calls are enough to decide on. */
bool exits_are_worth_moving(struct exit_facts facts, int64_t caller_hit_ns, bool pressed);
/* Whether few enough of its calls would be untimed, if all of them came from a new caller. */
bool exits_can_afford_new_caller(struct exit_facts facts);
/* Whether they must move back. `all_calls` are those of every row in the last charge. */
bool exits_have_gone_wrong(struct exit_facts facts, uint64_t all_calls, bool callers_are_full);
