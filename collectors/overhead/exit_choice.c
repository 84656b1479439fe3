#include "collectors/overhead/exit_choice.h"

#include "base/clock.h"

enum {
    /* Fewer calls than this say too little about who the callers are. */
    HOT_CALLS = 10000,
    /* What a change must save, in thousandths of one CPU. */
    WORTH_PER_MILLE = 2,
    /* New callers may cost a function the time of one call in so many. */
    UNTIMED_ONE_IN = 1000,
    FEW_NEW_CALLERS = 2,
    /* Hits that end no call of the row, for each that does, that make an exit noisy. */
    NOISE = 4,
};

/* About how long a new caller goes without its probe. */
#define COVERING_NS (2 * NS_PER_MS)

int64_t uses_cost_ns(const struct live_row *row, enum use_kind kind, uint64_t *hits)
{
    int64_t cost_ns = 0;
    *hits = 0;
    vec_each(use, &row->uses) {
        if (use->kind == kind && row_wants(row, use)) {
            cost_ns += uprobe_charged_cost_ns(use->uprobe);
            *hits += use->uprobe->charged_hits;
        }
    }
    return cost_ns;
}

int64_t exits_saving_ns(const struct live_row *row)
{
    int64_t saving_ns = 0;
    vec_each(use, &row->uses)
        if ((use->kind == USE_OWN_EXIT || use->kind == USE_FOREIGN_EXIT) && row_wants(row, use))
            saving_ns += uprobe_charged_cost_ns(use->uprobe) / MAX(use->uprobe->users, 1);
    return saving_ns;
}

bool exits_are_worth_moving(struct exit_facts facts, int64_t caller_hit_ns, bool pressed)
{
    if (facts.charge.calls_seen < (pressed ? HOT_CALLS / 20 : HOT_CALLS))
        return false;
    int64_t worth_ns = WORTH_PER_MILLE * facts.length_ns / 1000;
    int64_t added_ns = (int64_t)facts.charge.charged_calls * caller_hit_ns;
    int64_t saving_ns = exits_saving_ns(facts.row) - added_ns;
    uint64_t hits = 0;
    int64_t foreign_ns = uses_cost_ns(facts.row, USE_FOREIGN_EXIT, &hits);
    return (saving_ns > worth_ns && saving_ns > added_ns / 2) ||
           (foreign_ns > worth_ns && hits > NOISE * (facts.charge.charged_calls + PD_SAMPLE_EVERY));
}

bool exits_can_afford_new_caller(struct exit_facts facts)
{
    double burst = (double)facts.charge.charged_calls * COVERING_NS / (double)facts.length_ns;
    double untimed = (double)facts.untimed + MAX(burst, 1);
    return untimed * UNTIMED_ONE_IN <= (double)facts.charge.calls_seen;
}

bool exits_have_gone_wrong(struct exit_facts facts, uint64_t all_calls, bool callers_are_full)
{
    /* A probe after a call through a pointer fires for everything that is called there. */
    uint64_t hits = 0;
    int64_t cost_ns = uses_cost_ns(facts.row, USE_CALLER_EXIT, &hits);
    bool noisy = hits > NOISE * (all_calls + PD_EXACT_COUNT) &&
                 (double)cost_ns > facts.planned_share * (double)facts.length_ns;
    /* Once its table of callers is full, the kernel tells of no new one. */
    bool lossy = (facts.new_callers > FEW_NEW_CALLERS || callers_are_full) &&
                 !facts.row->skipped_ns && facts.untimed * UNTIMED_ONE_IN > facts.charge.calls_seen;
    /* After a call was left without a return, the next return to its caller could be taken for its
     * own. */
    return noisy || lossy || facts.newly_abandoned > 0;
}
