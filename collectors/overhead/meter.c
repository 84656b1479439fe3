#include "collectors/overhead/meter.h"

#include "base/clock.h"
#include "collectors/overhead/calibration.h"
#include "collectors/target/processes.h"

#include <math.h>

/* A share over less time than this would jump with each turn of sampling. */
#define SHORTEST_SHOWN_NS (900 * NS_PER_MS)

/* Between charges to many rows, unless the guard is about to act. */
#define MANY_ROWS_REST_NS (1100 * NS_PER_MS)

/* How far back a uprobe's usual rate goes. */
#define USUAL_NS (500 * NS_PER_MS)
#define FORGOTTEN_HITS 0.01

enum {
    QUIET_ONE_IN = 1000,
    MANY_ROWS = 500,
};

void meter_finish(struct meter *meter)
{
    table_finish_freeing(&meter->by_row);
}

struct row_charge *meter_charge_of(struct meter *meter, const struct live_row *row)
{
    return table_get_or_add(&meter->by_row, row->id, sizeof(struct row_charge));
}

int64_t uprobe_recent_cost_ns(const struct uprobe *uprobe)
{
    return (int64_t)(uprobe->recent_hits * uprobe->kernel->cost_ns);
}

int64_t uprobe_charged_cost_ns(const struct uprobe *uprobe)
{
    return (int64_t)(uprobe->charged_hits * uprobe->kernel->cost_ns);
}

/* A uprobe's cost is divided among the rows that use it, wanted at this moment or not. */
static void charge_rows(struct meter *meter)
{
    vec_each(each, &meter->uprobes->all) {
        struct uprobe *uprobe = *each;
        uprobe->charged_hits = uprobe->hits_seen - uprobe->hits_charged;
        uprobe->hits_charged = uprobe->hits_seen;
    }
    vec_each(each, &meter->live_rows->all) {
        struct live_row *row = *each;
        struct row_charge *charge = meter_charge_of(meter, row);
        uint64_t calls = SHARED_LOAD(row->figures->calls);
        charge->charged_calls = calls - charge->calls_seen;
        charge->calls_seen = calls;
        vec_each(use, &row->uses) {
            const struct uprobe *uprobe = use->uprobe;
            if (uprobe->charged_hits && (row_wants(row, use) || (!uprobe->users && !row->placed)))
                charge->cost_ns += (double)uprobe_charged_cost_ns(uprobe) / MAX(uprobe->users, 1);
        }
    }
    meter->charged_ns = meter->cost_ns;
    meter->charge_length_ns = MAX(meter->uncharged_length_ns, 1);
    meter->uncharged_length_ns = 0;
    meter->charges++;
}

bool meter_is_over_limit(const struct meter *meter)
{
    const struct meter_window *window = &meter->last;
    double limit = meter->limit;
    return limit >= 0 && (double)window->cost_ns > limit * (double)window->basis_ns;
}

bool meter_is_quiet(const struct meter *meter)
{
    return meter->last.cost_ns * QUIET_ONE_IN <= meter->last.length_ns;
}

void meter_set_prices(struct meter *meter, bool in_counting_turn)
{
    meter->in_counting_turn = in_counting_turn;
    vec_each(each, &meter->uprobes->all) {
        struct uprobe *uprobe = *each;
        uprobe->kernel->cost_ns = in_counting_turn && !uprobe->steady_users
                                      ? costs_idle_hit_ns(meter->costs, uprobe->emulated)
                                      : uprobe_hit_ns(meter->uprobes, uprobe);
    }
}

void meter_read(struct meter *meter)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t cpu_ns = processes_cpu_ns(meter->target);
    struct meter_window window = {.length_ns =
                                      now_ns - MAX(meter->read_ns, meter->target->started_ns)};
    window.basis_ns = MAX(window.length_ns, cpu_ns - meter->cpu_ns);
    if (costs_follow_cpu_speed(meter->costs, meter->target->maps))
        meter_set_prices(meter, meter->in_counting_turn);
    double fading = exp(-(double)meter->earlier_length_ns / USUAL_NS);
    meter->older_length_ns = meter->older_length_ns * fading + (double)meter->earlier_length_ns;
    meter->earlier_length_ns = meter->last.length_ns;
    vec_each(each, &meter->uprobes->all) {
        struct uprobe *uprobe = *each;
        double kept_hits = uprobe->older_hits > FORGOTTEN_HITS ? uprobe->older_hits * fading : 0;
        uprobe->older_hits = kept_hits + (double)uprobe->earlier_hits;
        uprobe->earlier_hits = uprobe->recent_hits;
        uint64_t hits = SHARED_LOAD(uprobe->kernel->hits);
        uprobe->recent_hits = hits - uprobe->hits_seen;
        uprobe->hits_seen = hits;
        window.cost_ns += uprobe_recent_cost_ns(uprobe);
    }
    bool was_quiet = meter_is_quiet(meter);
    meter->read_ns = now_ns;
    meter->cpu_ns = cpu_ns;
    meter->cost_ns += window.cost_ns;
    meter->calibrated_cost_ns += (double)window.cost_ns / meter->costs->slowdown;
    meter->length_ns += window.length_ns;
    meter->basis_ns += window.basis_ns;
    meter->last = window;
    meter->uncharged_length_ns += window.length_ns;
    if (was_quiet && meter_is_quiet(meter))
        meter->uncharged_length_ns = window.length_ns;
    else if (meter->live_rows->all.count < MANY_ROWS || meter_is_over_limit(meter) ||
             meter->uncharged_length_ns >= MANY_ROWS_REST_NS)
        charge_rows(meter);
}

/* Up to twice the usual hits, and what the kernel's sampling of hits can add by chance. */
static bool has_usual_hits(const struct meter *meter, const struct uprobe *uprobe)
{
    double length_ns = (double)(meter->earlier_length_ns + meter->last.length_ns);
    double usual = uprobe->older_hits * length_ns / MAX(meter->older_length_ns, 1);
    return (double)uprobe->blamed_hits <= 2 * usual + 4 * sqrt(usual * PD_SAMPLE_EVERY);
}

void meter_blame(struct meter *meter, bool is_burst)
{
    uint64_t unusual_ns = 0;
    vec_each(each, &meter->uprobes->all) {
        struct uprobe *uprobe = *each;
        uprobe->blamed_hits = uprobe->recent_hits + uprobe->earlier_hits;
        if (uprobe->steady_users && !has_usual_hits(meter, uprobe))
            unusual_ns += uprobe->blamed_hits * uprobe->kernel->cost_ns;
    }
    /* If little is unusual, it was the usual hits that came close together. */
    if (!is_burst || unusual_ns < PD_BURST_NS / 2)
        return;
    vec_each(uprobe, &meter->uprobes->all)
        if (has_usual_hits(meter, *uprobe))
            (*uprobe)->blamed_hits = 0;
}

int64_t meter_floor_ns(const struct meter *meter, int64_t calibrated_ns)
{
    if (calibrated_ns < 0 || !meter->cost_ns)
        return calibrated_ns;
    return (int64_t)((double)calibrated_ns * (double)meter->cost_ns / meter->calibrated_cost_ns);
}

/* A thread reports about once a second, so a share stands until the next has had time to come. */
static void take_thread_share(struct meter *meter)
{
    uint32_t share =
        __atomic_exchange_n(&meter->target->maps->control->guard.worst_share, 0, __ATOMIC_SEQ_CST);
    int64_t now_ns = clock_monotonic_ns();
    if (!share && now_ns - meter->thread_share_ns < 2 * (int64_t)PD_SHARE_WINDOW_NS)
        return;
    meter->thread_share = (double)share / PD_WHOLE;
    meter->thread_share_ns = now_ns;
}

void meter_collect(struct meter *meter, struct snapshot *snapshot)
{
    if (meter->charged_ns != meter->cost_ns)
        charge_rows(meter);
    int64_t basis_ns = meter->basis_ns - meter->shown_basis_ns;
    if (basis_ns > 0 && (basis_ns >= SHORTEST_SHOWN_NS || !meter->shown_basis_ns))
        meter->share = (double)(meter->cost_ns - meter->shown_cost_ns) / (double)basis_ns;
    if (basis_ns >= SHORTEST_SHOWN_NS) {
        meter->shown_cost_ns = meter->cost_ns;
        meter->shown_basis_ns = meter->basis_ns;
    }
    take_thread_share(meter);
    bool known = meter->costs->known;
    snapshot->overhead.sites = (int64_t)meter->uprobes->wanted_count;
    snapshot->overhead.cost_ns = known ? meter->cost_ns : UNKNOWN;
    snapshot->overhead.share = known ? MIN(MAX(meter->share, meter->thread_share), 1) : -1;
    snapshot->overhead.limit = meter->limit;
}
