#include "collectors/overhead/guard.h"

#include "base/clock.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/spans.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/overhead/cuts.h"
#include "collectors/overhead/relief.h"
#include "collectors/overhead/unseen.h"
#include "collectors/proc/task.h"
#include "collectors/rows/callers.h"
#include "collectors/session/engine.h"
#include "collectors/watcher/watcher.h"

/* Parts of the limit. The rest is for the watcher, and for error in the estimate of costs: in a
 * real program a probe costs up to a quarter more than in the calibration. */
#define STEADY_PART 0.8          /* what rows may use before any is held back */
#define STEADY_PART_SAMPLING 0.5 /* the same while some are, which must be left something */
#define RELIEVED_PART 0.4        /* what those that are not held back are brought down to */
#define SAMPLING_PART 0.6        /* what all use together, over many turns */

/* Up to this multiple of the limit, cheaper exits get a chance before sampling does. */
#define TUNABLE_EXCESS 4

#define LONGEST_COUNTING_NS (500 * NS_PER_MS)
/* The first is short, so that the first interval has a rate. */
#define FIRST_COUNTING_NS (100 * NS_PER_MS)
/* A timing turn that lasts this long ends the sampling. */
#define LONGEST_TIMING_NS (2 * NS_PER_S)
#define LONGEST_DRAINING_NS (250 * NS_PER_MS)
#define DRAINING_LOOK_NS (2 * NS_PER_MS)
#define SHORTEST_REST_NS (100 * NS_PER_MS)
#define LONGEST_SETTLING_NS (30 * NS_PER_MS)
#define AVERAGING_NS NS_PER_S

enum {
    /* A rest is at least so many times what placing the turn's probes took. */
    REST_PER_WORK = 30
};

struct guard {
    bool is_sampling, in_turn;
    enum turn_phase phase, next_phase;
    int64_t since_ns; /* when the present phase or rest began */
    int64_t least_rest_ns, longest_counting_ns;
    int64_t turn_cost_ns, turn_cpu_ns; /* the meter's totals as the turn began */
    uint32_t last_turn;
    double cpus;
};

struct guard *guard_create(void)
{
    struct guard *guard = xcalloc(1, sizeof *guard);
    guard->cpus = 1;
    return guard;
}

void guard_destroy(struct guard *guard)
{
    free(guard);
}

static struct pd_guard *kernel_of(const struct engine *engine)
{
    return &engine->maps->control->guard;
}

static uint32_t as_share(double value)
{
    return (uint32_t)MAX(value * PD_WHOLE, 1);
}

static double steady_limit(const struct engine *engine)
{
    return engine->options.max_overhead *
           (engine->guard->is_sampling ? STEADY_PART_SAMPLING : STEADY_PART);
}

static void tell_limits(struct engine *engine)
{
    struct pd_guard *kernel = kernel_of(engine);
    SHARED_STORE(kernel->cpus, as_share(engine->guard->cpus));
    SHARED_STORE(kernel->allowance, as_share(engine->options.max_overhead * SAMPLING_PART));
    SHARED_STORE(kernel->steady_allowance, as_share(steady_limit(engine)));
}

void guard_prepare(struct engine *engine)
{
    if (engine->options.max_overhead >= 0)
        tell_limits(engine);
}

void guard_review(struct engine *engine)
{
    const struct meter_window *window = &engine->meter.last;
    if (engine->options.max_overhead < 0 || window->length_ns <= 0)
        return;
    double cpus = (double)window->basis_ns / (double)window->length_ns;
    double weight = (double)window->length_ns / (double)MIN(engine->meter.length_ns, AVERAGING_NS);
    engine->guard->cpus += (cpus - engine->guard->cpus) * MIN(weight, 1);
    tell_limits(engine);
}

bool guard_is_called(const struct engine *engine)
{
    struct pd_guard *kernel = kernel_of(engine);
    return SHARED_LOAD(kernel->thread_alarm) || SHARED_LOAD(kernel->target_alarm) ||
           SHARED_LOAD(kernel->turn_alarm);
}

/* The share that raised it, or 0. */
static double take_alarm(__u32 *alarm)
{
    return SHARED_LOAD(*alarm) ? (double)__atomic_exchange_n(alarm, 0, __ATOMIC_SEQ_CST) / PD_WHOLE
                               : 0;
}

static void set_phase(struct engine *engine, bool in_turn, enum turn_phase phase)
{
    struct guard *guard = engine->guard;
    guard->in_turn = in_turn;
    guard->phase = phase;
    vec_each(each, &engine->live_rows.held_back) {
        struct live_row *row = *each;
        if (row->state != ROW_SAMPLED)
            continue;
        row->placed = in_turn && (phase != TURN_COUNTING || unseen_counts(engine, row));
        /* The spans that are still open need their points to go on counting. */
        bool is_point = phase == TURN_DRAINING && spans_depend_on(engine, row);
        row->phase = is_point ? TURN_TIMING : phase;
    }
    linking_apply_or_note(engine);
    guard->since_ns = clock_monotonic_ns();
}

static void begin_turn(struct engine *engine, enum turn_phase phase)
{
    struct guard *guard = engine->guard;
    struct pd_guard *kernel = kernel_of(engine);
    meter_read(engine);
    meter_set_prices(engine, phase == TURN_COUNTING);
    guard->turn_cost_ns = engine->meter.cost_ns;
    guard->turn_cpu_ns = engine->meter.cpu_ns;
    guard->next_phase = phase == TURN_COUNTING ? TURN_TIMING : TURN_COUNTING;
    SHARED_STORE(kernel->most_owed_ns, 0);
    SHARED_STORE(kernel->turn_alarm, 0);
    SHARED_STORE(kernel->turn_debt_ns, PD_BURST_NS);
    int64_t cpu_ns = task_own_cpu_ns();
    set_phase(engine, true, phase);
    guard->least_rest_ns = MAX((task_own_cpu_ns() - cpu_ns) * REST_PER_WORK, SHORTEST_REST_NS);
    SHARED_STORE(kernel->turn, ++guard->last_turn);
    if (phase == TURN_COUNTING)
        SHARED_STORE(kernel->counting_turn, guard->last_turn);
}

/* `alarm_share` is 0 if the turn's time is up. */
static void end_turn(struct engine *engine, double alarm_share)
{
    struct guard *guard = engine->guard;
    struct pd_guard *kernel = kernel_of(engine);
    struct turn turn = {.phase = guard->phase, .alarm_share = alarm_share};
    SHARED_STORE(kernel->counting_turn, 0);
    SHARED_STORE(kernel->turn, 0);
    turn.length_ns = clock_monotonic_ns() - guard->since_ns;
    /* A call that no watchpoint can follow keeps its exits a little longer, at twice the debt. */
    bool drains = guard->phase == TURN_TIMING && alarm_share > 0 && open_calls_need_exits(engine);
    SHARED_STORE(kernel->turn_debt_ns, drains ? 2 * PD_BURST_NS : 0);
    SHARED_STORE(kernel->turn_alarm, 0);
    set_phase(engine, drains, drains ? TURN_DRAINING : TURN_TIMING);
    meter_read(engine);
    turn.cost_ns = engine->meter.cost_ns - guard->turn_cost_ns;
    turn.cpu_ns = engine->meter.cpu_ns - guard->turn_cpu_ns;
    turn.saw_burst = __atomic_exchange_n(&kernel->saw_burst, 0, __ATOMIC_SEQ_CST);
    if (turn.phase == TURN_COUNTING)
        guard->longest_counting_ns = LONGEST_COUNTING_NS;
    if (turn.phase != TURN_DRAINING)
        unseen_on_turn(engine, &turn);
}

static void end_sampling(struct engine *engine)
{
    struct guard *guard = engine->guard;
    SHARED_STORE(kernel_of(engine)->turn_debt_ns, 0);
    SHARED_STORE(kernel_of(engine)->turn, 0);
    unseen_accrue(engine, clock_monotonic_ns());
    vec_each(row, &engine->live_rows.held_back)
        if ((*row)->state == ROW_SAMPLED)
            row_set_state(*row, ROW_LIVE);
    guard->is_sampling = guard->in_turn = false;
    tell_limits(engine);
    linking_apply_or_note(engine);
    journal_tell(&engine->journal, REPORT_NOTICE, "overhead is low again: sampling has ended");
}

static void announce(struct engine *engine, const struct relief *relief, enum row_state state)
{
    size_t count = relief->held_back.count;
    char *others = count > 1 ? xprintf(" and %zu more", count - 1) : xstrdup("");
    journal_tell(&engine->journal, REPORT_NOTICE,
                 "overhead passed %g%%: %s%s %s; long and stuck calls are still found",
                 engine->options.max_overhead * 100, relief->held_back.items[0]->name, others,
                 state == ROW_PAUSED ? "paused" : "now sampled");
    free(others);
}

static void hold_back(struct engine *engine, const struct relief *relief, double share)
{
    struct guard *guard = engine->guard;
    enum row_state state = engine->features.method == LINK_MULTI ? ROW_SAMPLED : ROW_PAUSED;
    if (guard->in_turn)
        end_turn(engine, 0);
    unseen_start_over(engine, share);
    vec_each(row, &relief->held_back) {
        row_set_state(*row, state);
        (*row)->placed = false;
    }
    engine->live_rows.some_held_back = true;
    guard->is_sampling |= state == ROW_SAMPLED;
    guard->next_phase = TURN_COUNTING;
    guard->least_rest_ns = SHORTEST_REST_NS;
    guard->longest_counting_ns = FIRST_COUNTING_NS;
    guard->since_ns = clock_monotonic_ns();
    tell_limits(engine);
}

/* The steady rows have cost `share`. */
static void relieve(struct engine *engine, double share)
{
    double limit = engine->options.max_overhead;
    if (share < TUNABLE_EXCESS * limit && caller_exits_review_now(engine))
        return;
    struct relief relief = relief_plan(engine, limit * RELIEVED_PART / share);
    if (relief.held_back.count || relief.cut.count)
        watcher_start(engine);
    if (relief.held_back.count)
        hold_back(engine, &relief, share);
    /* The hot rows' probes go first, since cutting the others takes some planning. */
    linking_apply_or_note(engine);
    cuts_make(engine, &relief.cut);
    callers_poll(engine); /* for the watcher, which tells by them who has made a tail jump */
    if (relief.held_back.count)
        announce(engine, &relief, relief.held_back.items[0]->state);
    relief_finish(&relief);
    /* What the probes cost on their way out is no reason for more. */
    struct pd_guard *kernel = kernel_of(engine);
    SHARED_STORE(kernel->thread_alarm, 0);
    SHARED_STORE(kernel->target_alarm, 0);
}

static void answer_steady_alarms(struct engine *engine)
{
    struct pd_guard *kernel = kernel_of(engine);
    double share = take_alarm(&kernel->thread_alarm);
    double target_share = take_alarm(&kernel->target_alarm);
    if (share <= 0 && target_share <= 0)
        return;
    meter_read(engine);
    /* The kernel has gone by the CPUs that the target used until lately. */
    double assumed_cpus = engine->guard->cpus;
    guard_review(engine);
    share = MAX(share, target_share * assumed_cpus / engine->guard->cpus);
    if (share > steady_limit(engine))
        relieve(engine, share);
}

static int64_t rest_ends_ns(const struct engine *engine)
{
    const struct guard *guard = engine->guard;
    double owed_ns = (double)SHARED_LOAD(kernel_of(engine)->most_owed_ns);
    double allowance = (double)kernel_of(engine)->allowance / PD_WHOLE;
    return guard->since_ns + MAX((int64_t)(owed_ns / allowance), guard->least_rest_ns);
}

static int64_t next_step_ns(const struct engine *engine)
{
    const struct guard *guard = engine->guard;
    if (!guard->is_sampling)
        return INT64_MAX;
    if (!guard->in_turn)
        return rest_ends_ns(engine);
    if (guard->phase == TURN_DRAINING)
        return clock_monotonic_ns() + DRAINING_LOOK_NS;
    return guard->since_ns +
           (guard->phase == TURN_TIMING ? LONGEST_TIMING_NS : guard->longest_counting_ns);
}

static void take_turns(struct engine *engine)
{
    struct guard *guard = engine->guard;
    double alarm_share = take_alarm(&kernel_of(engine)->turn_alarm);
    int64_t now_ns = clock_monotonic_ns();
    bool is_due = now_ns >= next_step_ns(engine);
    if (!guard->in_turn) {
        if (is_due)
            begin_turn(engine, guard->next_phase);
    } else if (guard->phase == TURN_DRAINING) {
        if (alarm_share > 0 || now_ns >= guard->since_ns + LONGEST_DRAINING_NS ||
            !open_calls_need_exits(engine))
            end_turn(engine, 0);
    } else if (alarm_share > 0 || (is_due && guard->phase == TURN_COUNTING)) {
        end_turn(engine, alarm_share);
        if (alarm_share <= 0)
            begin_turn(engine, TURN_TIMING);
    } else if (is_due) {
        end_sampling(engine);
    }
}

int64_t guard_attend(struct engine *engine)
{
    if (engine->options.max_overhead < 0)
        return INT64_MAX;
    take_turns(engine);
    answer_steady_alarms(engine);
    if (!engine->guard->is_sampling)
        cuts_review(engine);
    return next_step_ns(engine);
}

void guard_settle(struct engine *engine)
{
    int64_t until_ns = clock_monotonic_ns() + LONGEST_SETTLING_NS;
    for (bool is_hot = engine->options.max_overhead >= 0;
         is_hot && clock_monotonic_ns() < until_ns;) {
        meter_read(engine);
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
        guard_attend(engine);
        meter_read(engine);
        is_hot = meter_is_over_limit(engine);
    }
}

void guard_rest(struct engine *engine)
{
    if (!engine->guard->is_sampling)
        return;
    if (engine->guard->in_turn)
        end_turn(engine, 0);
    link_closer_wait(engine->closer, LONGEST_COUNTING_NS);
    engine->guard->since_ns = clock_monotonic_ns();
    engine->guard->least_rest_ns = LONGEST_COUNTING_NS;
}
