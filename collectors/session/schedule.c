#include "collectors/session/schedule.h"

#include "base/clock.h"
#include "collectors/attach/following.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/liveness.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/collect/collect.h"
#include "collectors/collect/snapshot_rows.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/maps/rings.h"
#include "collectors/overhead/caller_exits.h"
#include "collectors/overhead/guard.h"
#include "collectors/target/threads.h"
#include "collectors/watcher/watcher.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#define SWEEP_NS (50 * NS_PER_MS)
#define UNWATCHED_CHECK_NS (500 * NS_PER_MS)

enum {
    /* Enough rounds to empty full rings, and a bound for when they refill as fast. */
    MOST_DRAINING_ROUNDS = 32,
    MANY_UPROBES = 1000,
};

bool schedule_init(struct schedule *schedule, struct engine *engine, int wake_fd,
                   struct error *error)
{
    *schedule = (struct schedule){
        .engine = engine,
        .rings = rings_create(engine, error),
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .next_tick_ns = engine->started_ns + engine->options.interval_ns,
        .next_sweep_ns = engine->started_ns + SWEEP_NS,
    };
    /* A ring is readable whenever it holds a record, so only the kernel's wake-ups are waited for.
     */
    const struct maps *maps = engine->maps;
    const int fds[] = {wake_fd,          engine->processes.exits_fd,
                       maps->notices_fd, maps->evidence_fd,
                       maps->log_fd,     liveness_fd(engine)};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        struct epoll_event event = {.events = EPOLLIN | EPOLLET};
        if (fds[i] >= 0 && epoll_ctl(schedule->epoll_fd, EPOLL_CTL_ADD, fds[i], &event) != 0)
            return error_system(error, errno, "cannot wait for the kernel");
    }
    slow_calls_maintain(engine, engine->started_ns);
    return schedule->rings != NULL;
}

void schedule_finish(struct schedule *schedule)
{
    if (!schedule->engine)
        return;
    snapshot_release(schedule->last_tick);
    rings_destroy(schedule->rings);
    close(schedule->epoll_fd);
}

/* Returns whether there is more to take. */
static bool take_news(struct schedule *schedule)
{
    bool more = rings_read_notices(schedule->rings);
    guard_attend(schedule->engine);
    more |= rings_read_records(schedule->rings);
    following_on_exits(schedule->engine);
    return more;
}

static void take_all_news(struct schedule *schedule)
{
    for (int round = 0; round < MOST_DRAINING_ROUNDS && take_news(schedule); round++)
        continue;
}

static void report(struct schedule *schedule, enum report_kind kind, int tag, bool newly_stuck)
{
    struct journal *journal = &schedule->engine->journal;
    const struct snapshot *snapshot = collect(schedule->engine, schedule->last_tick);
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
    struct engine *engine = schedule->engine;
    take_all_news(schedule);
    linking_review(engine);
    if (kind != REPORT_TICK && kind != REPORT_STUCK)
        meter_read(engine);
    schedule->next_check_ns = clock_monotonic_ns() + UNWATCHED_CHECK_NS;
    watcher_poll(engine, true);
    bool newly_stuck = open_calls_check(engine, CHECK_ALL);
    guard_attend(engine);
    report(schedule, kind, tag, newly_stuck);
}

/* A sweep visits every uprobe. With many, it comes only as often as the watchdog's promise needs.
 */
static int64_t sweep_period_ns(const struct engine *engine)
{
    if (engine->uprobes.all.count < MANY_UPROBES || engine->live_rows.has_stuck_limits)
        return SWEEP_NS;
    return SWEEP_NS * 5;
}

static void sweep(struct schedule *schedule, int64_t now_ns)
{
    struct engine *engine = schedule->engine;
    schedule->next_sweep_ns = now_ns + sweep_period_ns(engine);
    meter_read(engine);
    caller_exits_review(engine);
    guard_review(engine);
    if (engine->live_rows.has_stuck_limits || now_ns >= schedule->next_check_ns) {
        schedule->next_check_ns = now_ns + UNWATCHED_CHECK_NS;
        if (open_calls_check(engine, CHECK_DUE))
            schedule_report(schedule, REPORT_STUCK, 0);
    }
    slow_calls_maintain(engine, now_ns);
    threads_maintain(engine);
    rows_find_sources(engine);
}

static void tick(struct schedule *schedule, int64_t now_ns)
{
    int64_t interval_ns = schedule->engine->options.interval_ns;
    schedule->next_tick_ns += ((now_ns - schedule->next_tick_ns) / interval_ns + 1) * interval_ns;
    if (!schedule->exit_reported)
        schedule_report(schedule, REPORT_TICK, 0);
    uprobes_drop_planners(&schedule->engine->uprobes);
    image_cache_trim(schedule->engine->images);
}

/* A process that daemonizes ends just after a fork, whose notice may still be waiting. */
static void watch_for_the_end(struct schedule *schedule)
{
    const struct processes *processes = &schedule->engine->processes;
    if (!processes->all.count && !schedule->exit_reported)
        take_all_news(schedule);
    if (!processes->all.count && !schedule->exit_reported)
        schedule_report(schedule, REPORT_EXITED, 0);
    schedule->exit_reported = !processes->all.count;
}

void schedule_step(struct schedule *schedule)
{
    struct engine *engine = schedule->engine;
    bool more = take_news(schedule);
    linking_review(engine);
    int64_t follow_up_ns = caller_exits_follow_up(engine, clock_monotonic_ns());
    watch_for_the_end(schedule);
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= schedule->next_sweep_ns)
        sweep(schedule, now_ns);
    if (now_ns >= schedule->next_tick_ns)
        tick(schedule, now_ns);
    int64_t next_ns = MIN(MIN(schedule->next_sweep_ns, schedule->next_tick_ns), follow_up_ns);
    int64_t processes_ns = following_maintain(engine, now_ns);
    int64_t watcher_ns = watcher_poll(engine, false);
    int64_t guard_ns = guard_attend(engine);
    next_ns = MIN(MIN(next_ns, processes_ns), MIN(guard_ns, watcher_ns));
    int64_t review_ns = linking_review(engine);
    next_ns = MIN(next_ns, review_ns);
    if (!engine->processes.all.count && !schedule->exit_reported)
        return;
    int64_t wait_ns = more ? 0 : MAX(next_ns - clock_monotonic_ns(), 0);
    struct epoll_event events[8];
    epoll_wait(schedule->epoll_fd, events, COUNT_OF(events),
               (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS));
}

const struct snapshot *schedule_stop(struct schedule *schedule)
{
    struct engine *engine = schedule->engine;
    if (schedule->exit_reported && schedule->last_tick) {
        /* Rates must not thin out over the time for which the figures stayed on screen. */
        struct snapshot *last = snapshot_create();
        struct arena *arena = last->arena;
        *last = *schedule->last_tick;
        last->arena = arena;
        arena_keep(arena, schedule->last_tick->arena);
        last->lost[LOST_LOG_RECORDS] =
            (int64_t)SHARED_LOAD(engine->maps->control->lost[PD_LOST_LOG_RECORDS]);
        return last;
    }
    /* Open calls are judged first: once exits go unseen, a call that returns would look abandoned.
     */
    take_all_news(schedule);
    watcher_poll(engine, true);
    open_calls_check(engine, CHECK_ALL);
    SHARED_STORE(engine->maps->control->counting, 0);
    take_all_news(schedule);
    meter_read(engine);
    return collect(engine, schedule->last_tick);
}
