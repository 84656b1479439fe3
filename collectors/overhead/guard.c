#include "collectors/overhead/guard.h"

#include "collectors/attach/linking.h"
#include "collectors/attach/spans.h"
#include "collectors/overhead/cuts.h"
#include "collectors/overhead/relief.h"
#include "collectors/overhead/turns.h"
#include "collectors/proc/task.h"

/* Parts of the limit. The rest is for the watcher, and for error in the estimate of costs: in a
 * real program a probe costs up to a quarter more than in the calibration. */
#define STEADY_PART 0.8          /* what rows may use before any is held back */
#define STEADY_PART_SAMPLING 0.5 /* the same while some are, which must be left something */
#define RELIEVED_PART 0.4        /* what those that are not held back are brought down to */
#define SAMPLING_PART 0.6        /* what all use together, over many turns */

/* Up to this multiple of the limit, cheaper exits get a chance before sampling does. */
#define TUNABLE_EXCESS 4
/* Over this multiple, an alarm is taken for a burst. */
#define BURST_EXCESS 2

/* The first is short, so that the first interval has a rate. */
#define FIRST_COUNTING_NS (100 * NS_PER_MS)
#define SHORTEST_REST_NS (100 * NS_PER_MS)
#define LONGEST_SETTLING_NS (30 * NS_PER_MS)
#define AVERAGING_NS NS_PER_S

enum {
    /* A rest is at least so many times what placing the turn's probes took. */
    REST_PER_WORK = 30
};

struct guard {
    struct guard_handles with;
    struct cuts cuts;
    struct turns turns;
    int64_t turn_cost_ns, turn_cpu_ns; /* the meter's totals as the turn began */
    uint32_t last_turn;
    double cpus;
};

struct guard *guard_create(const struct guard_handles *handles)
{
    struct guard *guard = xcalloc(1, sizeof *guard);
    guard->with = *handles;
    guard->cuts =
        (struct cuts){handles->live_rows, handles->probes, .open_calls = handles->open_calls};
    guard->cpus = 1;
    return guard;
}

void guard_destroy(struct guard *guard)
{
    free(guard);
}

static struct pd_guard *kernel_of(const struct guard *guard)
{
    return &guard->with.live_rows->maps->control->guard;
}

static uint32_t as_share(double value)
{
    return (uint32_t)MAX(value * PD_WHOLE, 1);
}

static double steady_limit(const struct guard *guard)
{
    return guard->with.meter->limit *
           (guard->turns.is_sampling ? STEADY_PART_SAMPLING : STEADY_PART);
}

static void tell_limits(struct guard *guard)
{
    struct pd_guard *kernel = kernel_of(guard);
    SHARED_STORE(kernel->cpus, as_share(guard->cpus));
    SHARED_STORE(kernel->allowance, as_share(guard->with.meter->limit * SAMPLING_PART));
    SHARED_STORE(kernel->steady_allowance, as_share(steady_limit(guard)));
}

void guard_prepare(struct guard *guard)
{
    if (guard->with.meter->limit < 0)
        return;
    watcher_prepare(guard->with.watcher);
    if (!guard->with.can_sample)
        journal_tell(
            &guard->with.live_rows->target->journal, REPORT_NOTICE,
            "this kernel removes probes slowly: a function that gets too hot is slowed for "
            "a few tenths of a second, and then paused, with no rate; its long calls are "
            "still found");
    tell_limits(guard);
}

void guard_review(struct guard *guard)
{
    const struct meter_window *window = &guard->with.meter->last;
    if (guard->with.meter->limit < 0 || window->length_ns <= 0)
        return;
    double cpus = (double)window->basis_ns / (double)window->length_ns;
    double weight =
        (double)window->length_ns / (double)MIN(guard->with.meter->length_ns, AVERAGING_NS);
    guard->cpus += (cpus - guard->cpus) * MIN(weight, 1);
    tell_limits(guard);
}

/* The share that raised it, or 0. */
static double take_alarm(__u32 *alarm)
{
    return SHARED_LOAD(*alarm) ? (double)__atomic_exchange_n(alarm, 0, __ATOMIC_SEQ_CST) / PD_WHOLE
                               : 0;
}

static void set_phase(struct guard *guard, bool in_turn, enum turn_phase phase)
{
    guard->turns.in_turn = in_turn;
    guard->turns.phase = phase;
    vec_each(each, &guard->with.live_rows->held_back) {
        struct live_row *row = *each;
        if (row->state != ROW_SAMPLED)
            continue;
        row->placed = in_turn && (phase != TURN_COUNTING || unseen_counts(guard->with.unseen, row));
        /* The spans that are still open need their points to go on counting. */
        bool is_point = phase == TURN_DRAINING && spans_depend_on(guard->with.probes, row);
        row->phase = is_point ? TURN_TIMING : phase;
    }
    linking_apply_or_note(guard->with.probes);
    guard->turns.since_ns = clock_monotonic_ns();
}

static void begin_turn(struct guard *guard, enum turn_phase phase)
{
    struct pd_guard *kernel = kernel_of(guard);
    meter_read(guard->with.meter);
    meter_set_prices(guard->with.meter, phase == TURN_COUNTING);
    guard->turn_cost_ns = guard->with.meter->cost_ns;
    guard->turn_cpu_ns = guard->with.meter->cpu_ns;
    guard->turns.next_phase = phase == TURN_COUNTING ? TURN_TIMING : TURN_COUNTING;
    SHARED_STORE(kernel->most_owed_ns, 0);
    SHARED_STORE(kernel->turn_alarm, 0);
    SHARED_STORE(kernel->turn_debt_ns, PD_BURST_NS);
    int64_t cpu_ns = task_own_cpu_ns();
    set_phase(guard, true, phase);
    guard->turns.least_rest_ns =
        MAX((task_own_cpu_ns() - cpu_ns) * REST_PER_WORK, SHORTEST_REST_NS);
    SHARED_STORE(kernel->turn, ++guard->last_turn);
    if (phase == TURN_COUNTING) {
        SHARED_STORE(kernel->counting_turn, guard->last_turn);
        unseen_on_counting_begun(guard->with.unseen, guard->turns.since_ns);
    }
}

/* `alarm_share` is 0 if the turn's time is up. */
static void end_turn(struct guard *guard, double alarm_share)
{
    struct pd_guard *kernel = kernel_of(guard);
    struct turn turn = {.phase = guard->turns.phase, .alarm_share = alarm_share};
    SHARED_STORE(kernel->counting_turn, 0);
    SHARED_STORE(kernel->turn, 0);
    turn.ended_ns = clock_monotonic_ns();
    turn.length_ns = turn.ended_ns - guard->turns.since_ns;
    /* A call that no watchpoint can follow keeps its exits a little longer, at twice the debt. */
    bool drains = guard->turns.phase == TURN_TIMING && alarm_share > 0 &&
                  open_calls_need_exits(guard->with.open_calls);
    SHARED_STORE(kernel->turn_debt_ns, drains ? 2 * PD_BURST_NS : 0);
    SHARED_STORE(kernel->turn_alarm, 0);
    set_phase(guard, drains, drains ? TURN_DRAINING : TURN_TIMING);
    meter_read(guard->with.meter);
    turn.cost_ns = guard->with.meter->cost_ns - guard->turn_cost_ns;
    turn.cpu_ns = guard->with.meter->cpu_ns - guard->turn_cpu_ns;
    turn.saw_burst = __atomic_exchange_n(&kernel->saw_burst, 0, __ATOMIC_SEQ_CST);
    if (turn.phase == TURN_COUNTING)
        guard->turns.longest_counting_ns = LONGEST_COUNTING_NS;
    if (turn.phase != TURN_DRAINING)
        unseen_on_turn(guard->with.unseen, &turn);
}

static void end_sampling(struct guard *guard)
{
    SHARED_STORE(kernel_of(guard)->turn_debt_ns, 0);
    SHARED_STORE(kernel_of(guard)->turn, 0);
    unseen_accrue(guard->with.unseen, clock_monotonic_ns());
    vec_each(row, &guard->with.live_rows->held_back)
        if ((*row)->state == ROW_SAMPLED)
            row_set_state(*row, ROW_LIVE);
    guard->turns.is_sampling = guard->turns.in_turn = false;
    tell_limits(guard);
    linking_apply_or_note(guard->with.probes);
    journal_tell(&guard->with.live_rows->target->journal, REPORT_NOTICE,
                 "overhead is low again: sampling has ended");
}

static void announce(struct guard *guard, const struct relief *relief, enum row_state state)
{
    size_t count = relief->held_back.count;
    char *others = count > 1 ? xprintf(" and %zu more", count - 1) : xstrdup("");
    bool has_async = false;
    vec_each(row, &relief->held_back)
        has_async |= (*row)->coroutine != NULL;
    journal_tell(&guard->with.live_rows->target->journal, REPORT_NOTICE,
                 "overhead passed %g%%: %s%s %s; long and stuck calls are still found%s",
                 guard->with.meter->limit * 100, relief->held_back.items[0]->name, others,
                 state == ROW_PAUSED ? "paused" : "now sampled",
                 has_async ? ", unless they are suspended at an await" : "");
    free(others);
}

static void hold_back(struct guard *guard, const struct relief *relief, double share)
{
    enum row_state state = guard->with.can_sample ? ROW_SAMPLED : ROW_PAUSED;
    if (guard->turns.in_turn)
        end_turn(guard, 0);
    unseen_start_over(guard->with.unseen, share);
    vec_each(row, &relief->held_back) {
        row_set_state(*row, state);
        (*row)->placed = false;
    }
    guard->with.live_rows->some_held_back = true;
    guard->turns.is_sampling |= state == ROW_SAMPLED;
    guard->turns.next_phase = TURN_COUNTING;
    guard->turns.least_rest_ns = SHORTEST_REST_NS;
    guard->turns.longest_counting_ns = FIRST_COUNTING_NS;
    guard->turns.since_ns = clock_monotonic_ns();
    tell_limits(guard);
}

/* The steady rows have cost `share`. */
static void relieve(struct guard *guard, double share)
{
    double limit = guard->with.meter->limit;
    if (share < TUNABLE_EXCESS * limit && caller_exits_review_now(guard->with.caller_exits))
        return;
    meter_blame(guard->with.meter, share > BURST_EXCESS * limit);
    struct relief relief = relief_plan(&guard->with.live_rows->all, limit * RELIEVED_PART / share);
    if (relief.held_back.count || relief.cut.count)
        watcher_start(guard->with.watcher);
    if (relief.held_back.count)
        hold_back(guard, &relief, share);
    /* The hot rows' probes go first, since cutting the others takes some planning. */
    linking_apply_or_note(guard->with.probes);
    cuts_make(&guard->cuts, &relief.cut);
    callers_poll(
        guard->with.callers); /* for the watcher, which tells by them who has made a tail jump */
    if (relief.held_back.count)
        announce(guard, &relief, relief.held_back.items[0]->state);
    relief_finish(&relief);
    /* What the probes cost on their way out is no reason for more. */
    struct pd_guard *kernel = kernel_of(guard);
    SHARED_STORE(kernel->thread_alarm, 0);
    SHARED_STORE(kernel->target_alarm, 0);
}

static void answer_steady_alarms(struct guard *guard)
{
    struct pd_guard *kernel = kernel_of(guard);
    double share = take_alarm(&kernel->thread_alarm);
    double target_share = take_alarm(&kernel->target_alarm);
    if (share <= 0 && target_share <= 0)
        return;
    meter_read(guard->with.meter);
    /* The kernel has gone by the CPUs that the target used until lately. */
    double assumed_cpus = guard->cpus;
    guard_review(guard);
    share = MAX(share, target_share * assumed_cpus / guard->cpus);
    if (share > steady_limit(guard))
        relieve(guard, share);
}

static struct turn_news turn_news_of(const struct guard *guard)
{
    struct pd_guard *kernel = kernel_of(guard);
    return (struct turn_news){
        .now_ns = clock_monotonic_ns(),
        .pay_off_ns = (int64_t)(SHARED_LOAD(kernel->most_owed_ns) * PD_WHOLE / kernel->allowance),
    };
}

static void take_turns(struct guard *guard)
{
    double alarm_share = take_alarm(&kernel_of(guard)->turn_alarm);
    struct turn_news news = turn_news_of(guard);
    news.has_alarm = alarm_share > 0;
    news.needs_exits = guard->turns.in_turn && guard->turns.phase == TURN_DRAINING &&
                       open_calls_need_exits(guard->with.open_calls);
    switch (turns_next_step(&guard->turns, news)) {
    case STEP_BEGIN_TURN:
        begin_turn(guard, guard->turns.next_phase);
        break;
    case STEP_END_TURN:
        end_turn(guard, alarm_share);
        break;
    case STEP_GO_ON_TO_TIMING:
        end_turn(guard, 0);
        begin_turn(guard, TURN_TIMING);
        break;
    case STEP_END_SAMPLING:
        end_sampling(guard);
        break;
    case STEP_WAIT:
        break;
    }
}

int64_t guard_attend(struct guard *guard)
{
    if (guard->with.meter->limit < 0)
        return INT64_MAX;
    take_turns(guard);
    answer_steady_alarms(guard);
    if (!guard->turns.is_sampling)
        cuts_review(&guard->cuts);
    return turns_due_ns(&guard->turns, turn_news_of(guard));
}

void guard_settle(struct guard *guard)
{
    int64_t until_ns = clock_monotonic_ns() + LONGEST_SETTLING_NS;
    for (bool is_hot = guard->with.meter->limit >= 0; is_hot && clock_monotonic_ns() < until_ns;) {
        meter_read(guard->with.meter);
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
        guard_attend(guard);
        meter_read(guard->with.meter);
        is_hot = meter_is_over_limit(guard->with.meter);
    }
}

void guard_rest(struct guard *guard)
{
    if (!guard->turns.is_sampling)
        return;
    if (guard->turns.in_turn)
        end_turn(guard, 0);
    link_closer_wait(guard->with.closer, LONGEST_COUNTING_NS);
    guard->turns.since_ns = clock_monotonic_ns();
    guard->turns.least_rest_ns = LONGEST_COUNTING_NS;
}
