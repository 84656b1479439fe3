/*
 * Gives a row the uprobes for one function or event in one file, with the action that the BPF
 * program is to take at each. plan/ decides where they go.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/plan/plan_ahead.h"
#include "collectors/symbols/match.h"

/* The process in which something was found. */
struct placement_context {
    const struct space *space;
    pid_t pid;
    enum plan_returns returns;
    struct plan_ahead *ahead; /* or NULL */
};

/* What the user's choice of returns comes to in this process. It comes before any plan, since it
 * also tells the planners whether to keep off calls. */
enum plan_returns placement_returns(struct probes *probes, const struct space *space);

struct plan_request placement_request(const struct probes *probes,
                                      const struct placement_context *context,
                                      struct instance instance, const struct probe_rule *rule);
void placement_plan(struct probes *probes, const struct placement_context *context,
                    struct instance instance, const struct probe_rule *rule, struct plan *plan);

/* These return false if the kernel's tables are full. The row then has a note. */
bool placement_add_function(struct probes *probes, const struct placement_context *context,
                            struct live_row *row, struct instance instance,
                            const struct plan *plan);
bool placement_add_event(struct probes *probes, struct live_row *row, const struct match *match);

/* Gives an inlined copy the exits of what `jump` leads to: `target`, or else an import. `entry` has
 * the copy's body and key, and gets its reach. False if they cannot all be probed. */
bool placement_follow_tail(struct probes *probes, const struct placement_context *context,
                           struct live_row *row, struct instance target, const struct site *jump,
                           struct pd_action *entry);

/* Gives the row its uses of kind USE_JUMP, unless it has them. If one of its tail jumps cannot be
 * probed, it is no longer timed. */
void placement_add_jumps(struct probes *probes, struct live_row *row);

/* Makes the rows whose uprobes the kernel has refused say so, and stop timing. */
void placement_review_refusals(struct probes *probes);
