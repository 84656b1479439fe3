#include "collectors/session/schedule.h"

#include "base/clock.h"
#include "collectors/attach/following.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/liveness.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/collect/collect.h"
#include "collectors/rows/sources.h"
#include "collectors/target/threads.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#define SWEEP_NS (50 * NS_PER_MS)
#define NEWCOMERS_NS (500 * NS_PER_MS)
#define UNWATCHED_CHECK_NS (500 * NS_PER_MS)

enum {
    /* Enough rounds to empty full rings, and a bound for when they refill as fast. */
    MOST_DRAINING_ROUNDS = 32,
    MANY_UPROBES = 1000,
    RECORDS_AT_A_TIME = 256,
    LOG_RECORDS_AT_A_TIME = 8192,
};

static void on_notice(void *context, const void *record, size_t size)
{
    struct parts *parts = context;
    const struct pd_notice *notice = record;
    if (size < sizeof *notice)
        return;
    if (notice->kind == PD_NOTICE_CALLER)
        caller_exits_on_caller(parts->caller_exits, notice);
    else if (notice->kind != PD_NOTICE_ALARM) /* which only wakes us */
        following_on_notice(parts->probes, notice);
}

static void on_slow_call(void *slow_calls, const void *record, size_t size)
{
    slow_calls_on_record(slow_calls, record, size);
}

static void on_log_record(void *log_feed, const void *record, size_t size)
{
    log_feed_on_record(log_feed, record, size);
}

bool schedule_init(struct schedule *schedule, struct parts *parts, int wake_fd, struct error *error)
{
    *schedule = (struct schedule){
        .parts = parts,
        .notices = ring_create(parts->maps, parts->maps->notices_fd, on_notice, parts, error),
        .slow_calls = ring_create(parts->maps, parts->maps->evidence_fd, on_slow_call,
                                  parts->slow_calls, error),
        .log =
            ring_create(parts->maps, parts->maps->log_fd, on_log_record, &parts->log_feed, error),
        .splits = ring_create_unmapped(parts->maps, parts->maps->split_records_fd,
                                       row_splits_on_record, parts->collector.splits),
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .next_tick_ns = parts->target->started_ns + parts->options.interval_ns,
        .next_sweep_ns = parts->target->started_ns + SWEEP_NS,
    };
    /* A ring is readable whenever it holds a record, so only the kernel's wake-ups are waited for.
     */
    const struct maps *maps = parts->maps;
    const int fds[] = {wake_fd,           parts->target->processes.exits_fd,
                       maps->notices_fd,  maps->evidence_fd,
                       maps->log_fd,      maps->split_records_fd,
                       maps->episodes_fd, liveness_fd(parts->probes)};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        struct epoll_event event = {.events = EPOLLIN | EPOLLET};
        if (fds[i] >= 0 && epoll_ctl(schedule->epoll_fd, EPOLL_CTL_ADD, fds[i], &event) != 0)
            return error_system(error, errno, "cannot wait for the kernel");
    }
    monitors_watch(parts->monitors, schedule->epoll_fd);
    slow_calls_maintain(parts->slow_calls, parts->target->started_ns);
    return schedule->notices && schedule->slow_calls && schedule->log;
}

void schedule_finish(struct schedule *schedule)
{
    if (!schedule->parts)
        return;
    snapshot_release(schedule->last_tick);
    ring_destroy(schedule->notices);
    ring_destroy(schedule->slow_calls);
    ring_destroy(schedule->log);
    ring_destroy(schedule->splits);
    close(schedule->epoll_fd);
}

/* Returns whether there is more to take. */
static bool take_news(struct schedule *schedule)
{
    bool more = ring_read(schedule->notices, RECORDS_AT_A_TIME);
    guard_attend(schedule->parts->guard);
    more |= ring_read(schedule->slow_calls, RECORDS_AT_A_TIME);
    more |= ring_read(schedule->log, LOG_RECORDS_AT_A_TIME);
    more |= ring_read(schedule->splits, LOG_RECORDS_AT_A_TIME);
    following_on_exits(schedule->parts->probes);
    return more;
}

void schedule_take_notices(struct schedule *schedule)
{
    for (int round = 0; round < MOST_DRAINING_ROUNDS; round++)
        if (!ring_read(schedule->notices, RECORDS_AT_A_TIME))
            break;
}

static void take_all_news(struct schedule *schedule)
{
    for (int round = 0; round < MOST_DRAINING_ROUNDS && take_news(schedule); round++)
        continue;
}

static void report(struct schedule *schedule, enum report_kind kind, int tag, bool newly_stuck)
{
    struct journal *journal = &schedule->parts->target->journal;
    const struct snapshot *snapshot = collect(&schedule->parts->collector, schedule->last_tick);
    if (newly_stuck && kind != REPORT_STUCK)
        journal_report(
            journal, (struct report){.kind = REPORT_STUCK, .snapshot = snapshot_retain(snapshot)});
    if (kind == REPORT_TICK || kind == REPORT_EXITED) {
        snapshot_release(schedule->last_tick);
        schedule->last_tick = snapshot_retain(snapshot);
    }
    journal_report(journal, (struct report){.kind = kind, .snapshot = snapshot, .tag = tag});
}

void schedule_report(struct schedule *schedule, enum report_kind kind, int tag)
{
    struct parts *parts = schedule->parts;
    take_all_news(schedule);
    linking_review(parts->probes);
    if (kind != REPORT_TICK && kind != REPORT_STUCK)
        meter_read(&parts->meter);
    schedule->next_check_ns = clock_monotonic_ns() + UNWATCHED_CHECK_NS;
    watcher_poll(parts->watcher, true);
    bool newly_stuck = open_calls_check(parts->open_calls, CHECK_ALL);
    monitors_poll(parts->monitors);
    newly_stuck |= monitors_check(parts->monitors);
    guard_attend(parts->guard);
    report(schedule, kind, tag, newly_stuck);
}

/* A sweep visits every uprobe. With many, it comes only as often as the watchdog's promise needs.
 */
static int64_t sweep_period_ns(const struct parts *parts)
{
    if (parts->uprobes.all.count < MANY_UPROBES || parts->live_rows->has_stuck_limits)
        return SWEEP_NS;
    return SWEEP_NS * 5;
}

static void sweep(struct schedule *schedule, int64_t now_ns)
{
    struct parts *parts = schedule->parts;
    schedule->next_sweep_ns = now_ns + sweep_period_ns(parts);
    meter_read(&parts->meter);
    caller_exits_review(parts->caller_exits);
    guard_review(parts->guard);
    if (parts->live_rows->has_stuck_limits || now_ns >= schedule->next_check_ns) {
        schedule->next_check_ns = now_ns + UNWATCHED_CHECK_NS;
        bool newly_stuck = open_calls_check(parts->open_calls, CHECK_DUE);
        if (monitors_check(parts->monitors) || newly_stuck)
            schedule_report(schedule, REPORT_STUCK, 0);
    }
    slow_calls_maintain(parts->slow_calls, now_ns);
    threads_maintain(parts->target);
    rows_find_sources(parts->live_rows);
}

/* Without BPF there are no notices of new processes and threads. */
static void look_for_newcomers(struct schedule *schedule, int64_t now_ns)
{
    struct parts *parts = schedule->parts;
    schedule->next_look_ns = now_ns + NEWCOMERS_NS;
    following_add_descendants(parts->probes);
    threads_recheck(parts->target);
    vec_each(process, &parts->target->processes.all)
        threads_add_process(parts->target, *process);
}

static void tick(struct schedule *schedule, int64_t now_ns)
{
    int64_t interval_ns = schedule->parts->options.interval_ns;
    schedule->next_tick_ns += ((now_ns - schedule->next_tick_ns) / interval_ns + 1) * interval_ns;
    if (!schedule->exit_reported)
        schedule_report(schedule, REPORT_TICK, 0);
    uprobes_drop_planners(&schedule->parts->uprobes);
    image_cache_trim(schedule->parts->target->images);
}

/* A process that daemonizes ends just after a fork, whose notice may still be waiting. */
static void watch_for_the_end(struct schedule *schedule)
{
    const struct processes *processes = &schedule->parts->target->processes;
    if (!processes->all.count && !schedule->exit_reported)
        take_all_news(schedule);
    if (!processes->all.count && !schedule->exit_reported) {
        monitors_drain(schedule->parts->monitors);
        schedule_report(schedule, REPORT_EXITED, 0);
    }
    schedule->exit_reported = !processes->all.count;
}

void schedule_step(struct schedule *schedule)
{
    struct parts *parts = schedule->parts;
    bool more = take_news(schedule);
    linking_review(parts->probes);
    int64_t monitors_ns = monitors_poll(parts->monitors);
    int64_t follow_up_ns = caller_exits_follow_up(parts->caller_exits, clock_monotonic_ns());
    watch_for_the_end(schedule);
    int64_t now_ns = clock_monotonic_ns();
    if (parts->no_kernel.kind && now_ns >= schedule->next_look_ns)
        look_for_newcomers(schedule, now_ns);
    if (now_ns >= schedule->next_sweep_ns)
        sweep(schedule, now_ns);
    if (now_ns >= schedule->next_tick_ns)
        tick(schedule, now_ns);
    int64_t next_ns = MIN(MIN(schedule->next_sweep_ns, schedule->next_tick_ns), follow_up_ns);
    int64_t processes_ns = following_maintain(parts->probes, now_ns);
    int64_t explainer_ns = explainer_poll(parts->explainer);
    next_ns = MIN(next_ns, explainer_ns);
    int64_t watcher_ns = watcher_poll(parts->watcher, false);
    int64_t guard_ns = guard_attend(parts->guard);
    next_ns = MIN(MIN(next_ns, processes_ns), MIN(guard_ns, watcher_ns));
    int64_t review_ns = linking_review(parts->probes);
    next_ns = MIN(MIN(next_ns, review_ns), monitors_ns);
    if (!parts->target->processes.all.count && !schedule->exit_reported)
        return;
    int64_t wait_ns = more ? 0 : MAX(next_ns - clock_monotonic_ns(), 0);
    struct epoll_event events[8];
    epoll_wait(schedule->epoll_fd, events, COUNT_OF(events),
               (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS));
}

const struct snapshot *schedule_stop(struct schedule *schedule)
{
    struct parts *parts = schedule->parts;
    if (schedule->exit_reported && schedule->last_tick) {
        /* Rates must not thin out over the time for which the figures stayed on screen. */
        struct snapshot *last = snapshot_create();
        struct arena *arena = last->arena;
        *last = *schedule->last_tick;
        last->arena = arena;
        arena_keep(arena, schedule->last_tick->arena);
        last->lost[LOST_LOG_RECORDS] =
            (int64_t)SHARED_LOAD(parts->maps->control->lost[PD_LOST_LOG_RECORDS]);
        return last;
    }
    /* Open calls are judged first: once exits go unseen, a call that returns would look abandoned.
     */
    take_all_news(schedule);
    watcher_poll(parts->watcher, true);
    open_calls_check(parts->open_calls, CHECK_ALL);
    SHARED_STORE(parts->maps->control->counting, 0);
    parts->collector.stopped_ns = clock_monotonic_ns();
    take_all_news(schedule);
    meter_read(&parts->meter);
    monitors_drain(parts->monitors);
    return collect(&parts->collector, schedule->last_tick);
}
