#include "collectors/overhead/meter.h"

#include "base/clock.h"
#include "collectors/session/engine.h"

/* A share over less time than this would jump with each turn of sampling. */
#define SHORTEST_SHOWN_NS (900 * NS_PER_MS)

/* Between charges to many rows, unless the guard is about to act. */
#define MANY_ROWS_REST_NS (1100 * NS_PER_MS)

enum {
    QUIET_ONE_IN = 1000,
    MANY_ROWS = 500,
};

int64_t uprobe_recent_cost_ns(const struct uprobe *uprobe)
{
    return (int64_t)(uprobe->recent_hits * uprobe->kernel->cost_ns);
}

int64_t uprobe_charged_cost_ns(const struct uprobe *uprobe)
{
    return (int64_t)(uprobe->charged_hits * uprobe->kernel->cost_ns);
}

/* A uprobe's cost is divided among the rows that use it, wanted at this moment or not. */
static void charge_rows(struct engine *engine)
{
    struct meter *meter = &engine->meter;
    vec_each(each, &engine->uprobes.all) {
        struct uprobe *uprobe = *each;
        uprobe->charged_hits = uprobe->hits_seen - uprobe->hits_charged;
        uprobe->hits_charged = uprobe->hits_seen;
    }
    vec_each(each, &engine->live_rows.all) {
        struct live_row *row = *each;
        uint64_t calls = SHARED_LOAD(row->figures->calls);
        row->charged_calls = calls - row->calls_seen;
        row->calls_seen = calls;
        vec_each(use, &row->uses) {
            const struct uprobe *uprobe = use->uprobe;
            if (uprobe->charged_hits && (row_wants(row, use) || (!uprobe->users && !row->placed)))
                row->cost_ns += (double)uprobe_charged_cost_ns(uprobe) / MAX(uprobe->users, 1);
        }
    }
    meter->charged_ns = meter->cost_ns;
    meter->charge_length_ns = MAX(meter->uncharged_length_ns, 1);
    meter->uncharged_length_ns = 0;
    meter->charges++;
}

bool meter_is_over_limit(const struct engine *engine)
{
    const struct meter_window *window = &engine->meter.last;
    double limit = engine->options.max_overhead;
    return limit >= 0 && (double)window->cost_ns > limit * (double)window->basis_ns;
}

bool meter_is_quiet(const struct meter *meter)
{
    return meter->last.cost_ns * QUIET_ONE_IN <= meter->last.length_ns;
}

void meter_set_prices(struct engine *engine, bool in_counting_turn)
{
    engine->meter.in_counting_turn = in_counting_turn;
    vec_each(each, &engine->uprobes.all) {
        struct uprobe *uprobe = *each;
        uprobe->kernel->cost_ns =
            in_counting_turn && !uprobe->steady_users
                ? costs_idle_hit_ns(&engine->costs, uprobe->emulated)
                : costs_hit_ns(&engine->costs, uprobe->emulated, uprobe->on_return);
    }
}

void meter_read(struct engine *engine)
{
    struct meter *meter = &engine->meter;
    int64_t now_ns = clock_monotonic_ns();
    int64_t cpu_ns = processes_cpu_ns(engine);
    struct meter_window window = {.length_ns = now_ns - MAX(meter->read_ns, engine->started_ns)};
    window.basis_ns = MAX(window.length_ns, cpu_ns - meter->cpu_ns);
    if (costs_follow_cpu_speed(engine))
        meter_set_prices(engine, meter->in_counting_turn);
    vec_each(each, &engine->uprobes.all) {
        struct uprobe *uprobe = *each;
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
    meter->calibrated_cost_ns += (double)window.cost_ns / engine->costs.slowdown;
    meter->length_ns += window.length_ns;
    meter->basis_ns += window.basis_ns;
    meter->last = window;
    meter->uncharged_length_ns += window.length_ns;
    if (was_quiet && meter_is_quiet(meter))
        meter->uncharged_length_ns = window.length_ns;
    else if (engine->live_rows.all.count < MANY_ROWS || meter_is_over_limit(engine) ||
             meter->uncharged_length_ns >= MANY_ROWS_REST_NS)
        charge_rows(engine);
}

int64_t meter_floor_ns(const struct meter *meter, int64_t calibrated_ns)
{
    if (calibrated_ns < 0 || !meter->cost_ns)
        return calibrated_ns;
    return (int64_t)((double)calibrated_ns * (double)meter->cost_ns / meter->calibrated_cost_ns);
}

/* A thread reports about once a second, so a share stands until the next has had time to come. */
static void take_thread_share(struct engine *engine)
{
    struct meter *meter = &engine->meter;
    uint32_t share =
        __atomic_exchange_n(&engine->maps->control->guard.worst_share, 0, __ATOMIC_SEQ_CST);
    int64_t now_ns = clock_monotonic_ns();
    if (!share && now_ns - meter->thread_share_ns < 2 * (int64_t)PD_SHARE_WINDOW_NS)
        return;
    meter->thread_share = (double)share / PD_WHOLE;
    meter->thread_share_ns = now_ns;
}

void meter_collect(struct engine *engine, struct snapshot *snapshot)
{
    struct meter *meter = &engine->meter;
    if (meter->charged_ns != meter->cost_ns)
        charge_rows(engine);
    int64_t basis_ns = meter->basis_ns - meter->shown_basis_ns;
    if (basis_ns > 0 && (basis_ns >= SHORTEST_SHOWN_NS || !meter->shown_basis_ns))
        meter->share = (double)(meter->cost_ns - meter->shown_cost_ns) / (double)basis_ns;
    if (basis_ns >= SHORTEST_SHOWN_NS) {
        meter->shown_cost_ns = meter->cost_ns;
        meter->shown_basis_ns = meter->basis_ns;
    }
    take_thread_share(engine);
    bool known = engine->costs.known;
    snapshot->overhead.sites = (int64_t)engine->uprobes.wanted_count;
    snapshot->overhead.cost_ns = known ? meter->cost_ns : UNKNOWN;
    snapshot->overhead.share = known ? MIN(MAX(meter->share, meter->thread_share), 1) : -1;
    snapshot->overhead.limit = engine->options.max_overhead;
}
