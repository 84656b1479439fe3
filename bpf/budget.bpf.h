/*
 * The kernel's side of the overhead guard. Probes run up debts, which time pays off; when one grows
 * too large, the guard is woken. It is judged here because a burst must not wait for a poll.
 *
 * Each thread has debts, and so has the target as a whole. Each comes twice: for all probes, and
 * for the steady ones, which are those that the guard has not held back.
 */
#pragma once

#include "bpf/threads.bpf.h"

/* What has happened since the last review. */
struct usage_step {
    __u64 cost_ns, cpu_ns;
    __u64 available_ns; /* running or blocked: all but the wait for a CPU */
};

static __always_inline __u64 less(__u64 value, __u64 amount)
{
    return value > amount ? value - amount : 0;
}

static __always_inline __u32 share_of(__u64 cost_ns, __u64 time_ns)
{
    return cost_ns >= time_ns ? PD_WHOLE : cost_ns * PD_WHOLE / time_ns;
}

/* What is left of a debt after a step. */
static __always_inline __u64 pay_off(__u64 owed_ns, const struct usage_step *step, __u64 allowance)
{
    return less(owed_ns, step->available_ns * allowance / PD_WHOLE);
}

static __always_inline void collectors_wake(void)
{
    struct pd_notice *notice = bpf_ringbuf_reserve(&notices, sizeof *notice, 0);
    if (notice) {
        notice->kind = PD_NOTICE_ALARM;
        bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
    }
}

static __always_inline void alarm_raise(__u32 *alarm, __u64 cost_ns, __u64 available_ns)
{
    if (!__sync_val_compare_and_swap(alarm, 0, share_of(cost_ns, available_ns) | 1))
        collectors_wake();
}

/* `scale` is 1 for a thread's debts, and more for the target's. True if a turn has had to end. */
VERIFIED_ONCE int debts_add(struct pd_debts *debts, const struct usage_step *step, int is_steady,
                            __u64 scale)
{
    struct pd_guard *guard = &control.guard;
    if (!debts || !step || !guard->steady_allowance)
        return 0;
    __u64 steady_ns = is_steady ? step->cost_ns : 0;
    debts->steady_ns = pay_off(debts->steady_ns, step, guard->steady_allowance);
    debts->steady_cost_ns = steady_ns + (debts->steady_ns ? debts->steady_cost_ns : 0);
    debts->steady_available_ns =
        debts->steady_ns ? debts->steady_available_ns + step->available_ns : steady_ns;
    debts->steady_ns += steady_ns;
    if (debts->steady_ns > PD_BURST_NS * scale) {
        alarm_raise(scale == 1 ? &guard->thread_alarm : &guard->target_alarm, debts->steady_cost_ns,
                    debts->steady_available_ns);
        debts->steady_ns = 0;
    }
    debts->recent_cost_ns += step->cost_ns - debts->recent_cost_ns / 4;
    debts->recent_available_ns += step->available_ns - debts->recent_available_ns / 4;
    __u64 owed_ns = debts->all_ns = pay_off(debts->all_ns, step, guard->allowance) + step->cost_ns;
    if (owed_ns <= PD_BURST_NS * scale)
        return 0;
    if (owed_ns / scale > guard->most_owed_ns)
        guard->most_owed_ns = owed_ns / scale;
    if (!guard->turn_debt_ns || owed_ns <= guard->turn_debt_ns * scale)
        return 0;
    alarm_raise(&guard->turn_alarm, debts->recent_cost_ns, debts->recent_available_ns);
    return 1;
}

/* The scheduler updates a thread's CPU time only at ticks and switches. Unless the thread has
 * blocked, the clock is more exact, less its waits for a CPU and what a hypervisor has taken. */
static __always_inline void step_measure(struct thread *thread, struct usage_step *step, __u64 now)
{
    struct budget *budget = &thread->budget;
    struct pd_usage usage;
    read_usage(&usage);
    __u64 passed_ns = now - budget->reviewed_ns;
    __u64 stolen_ns = read_stolen_ns();
    bool has_blocked = usage.voluntary_switches != budget->usage.voluntary_switches;
    bool has_switched =
        has_blocked || usage.involuntary_switches != budget->usage.involuntary_switches;
    step->cost_ns = thread->cost_ns - budget->reviewed_cost_ns;
    __u64 waited_ns = usage.waiting_ns - budget->usage.waiting_ns;
    __u64 ran_ns = less(usage.running_ns, budget->usage.running_ns);
    __u64 unhindered_ns = less(passed_ns, waited_ns);
    if (!has_switched)
        step->cpu_ns = less(passed_ns, less(stolen_ns, budget->stolen_ns));
    else if (!has_blocked && waited_ns && unhindered_ns < ran_ns + PD_LONGEST_TICK_NS)
        step->cpu_ns = unhindered_ns;
    else
        step->cpu_ns = ran_ns;
    step->available_ns = has_blocked ? unhindered_ns : step->cpu_ns;
    /* What the scheduler has yet to add, and the next step must not take again. */
    __u64 ahead_ns = less(budget->usage.running_ns + step->cpu_ns, usage.running_ns);
    usage.running_ns += ahead_ns < PD_LONGEST_TICK_NS ? ahead_ns : PD_LONGEST_TICK_NS;
    budget->usage = usage;
    budget->stolen_ns = stolen_ns;
    budget->reviewed_ns = now;
    budget->reviewed_cost_ns = thread->cost_ns;
}

/* For the header, which shows the share of the thread that probes slow the most. */
static __always_inline void window_add(struct budget *budget, const struct usage_step *step)
{
    budget->window_cost_ns += step->cost_ns;
    budget->window_available_ns += step->available_ns;
    if (budget->window_available_ns < PD_SHARE_WINDOW_NS)
        return;
    __u32 share = share_of(budget->window_cost_ns, budget->window_available_ns);
    if (share > control.guard.worst_share)
        control.guard.worst_share = share;
    budget->window_cost_ns = budget->window_available_ns = 0;
}

/* Keeps what the steps that lie within a counting turn took. If the turn has `ended` in a stretch
 * far denser than the rest of it, it has seen only the start of a burst. */
static __always_inline void counting_add(struct budget *budget, const struct usage_step *step,
                                         bool ended)
{
    __u32 turn = control.guard.counting_turn;
    __u64 passed = budget->passed;
    budget->passed = 0;
    __u64 io_bytes = read_io_bytes() - budget->io_bytes;
    budget->io_bytes += io_bytes;
    if (turn != budget->turn) {
        budget->turn = turn;
        budget->turn_cost_ns = budget->turn_cpu_ns = 0;
        return;
    }
    if (!turn)
        return;
    budget->turn_cost_ns += step->cost_ns;
    budget->turn_cpu_ns += step->cpu_ns;
    budget->counted.calls += passed;
    budget->counted.cost_ns += step->cost_ns;
    budget->counted.cpu_ns += step->cpu_ns;
    budget->counted.io_bytes += io_bytes;
    budget->counted.steps_with_io += io_bytes != 0;
    budget->recent_cost_ns += step->cost_ns - budget->recent_cost_ns / 16;
    budget->recent_cpu_ns += step->cpu_ns - budget->recent_cpu_ns / 16;
    if (ended && share_of(budget->recent_cost_ns, budget->recent_cpu_ns) >
                     2 * share_of(budget->turn_cost_ns, budget->turn_cpu_ns))
        control.guard.saw_burst = 1;
}

/* Runs each time that a thread's probes have cost about PD_REVIEW_NS more. The site of that hit
 * stands for all since the last review: it is a sample, weighted by cost. */
VERIFIED_ONCE int budget_review(struct thread *thread, const struct pd_site *site)
{
    if (!thread || !site)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    struct usage_step step;
    step_measure(thread, &step, now);
    thread->review_at_cost_ns = thread->cost_ns + PD_REVIEW_NS / 2 + pd_mix(now, 0) % PD_REVIEW_NS;
    window_add(&thread->budget, &step);
    bool ended = debts_add(&thread->budget.debts, &step, !site->is_held_back, 1);
    counting_add(&thread->budget, &step, ended);

    /* Threads that review at the same moment can lose each other's sums, which is rare. */
    struct pd_guard *guard = &control.guard;
    __u64 passed_ns = less(now, __sync_lock_test_and_set(&guard->reviewed_ns, now));
    step.available_ns = passed_ns * guard->cpus / PD_WHOLE;
    debts_add(&guard->debts, &step, !site->is_held_back, 1 + 2 * guard->cpus / PD_WHOLE);
    return 0;
}
