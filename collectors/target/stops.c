#include "collectors/target/stops.h"

#include "base/clock.h"
#include "collectors/target/processes.h"

#include <string.h>

enum {
    MOST_INTERVALS = 4096
};

/* Rounds come at least this often, unless perfdash is stopped. */
#define WATCHDOG_ROUND_NS (250 * NS_PER_MS)
#define UNWATCHED_ROUND_NS NS_PER_S

struct interval {
    int64_t from_ns, to_ns;
};

struct intervals VEC_OF(struct interval);

struct history {
    struct intervals stops;
    int64_t looked_ns, cpu_ns;
    bool is_stopped;
};

struct stops {
    struct table by_pid;
    struct intervals absences; /* perfdash's own */
    int64_t round_ns, last_round_ns, own_cpu_ns;
    int64_t total_ns, counted_until_ns;
};

struct stops *stops_create(void)
{
    return xcalloc(1, sizeof(struct stops));
}

void stops_destroy(struct stops *stops)
{
    if (!stops)
        return;
    table_each(entry, &stops->by_pid)
        vec_finish(&((struct history *)entry->value)->stops);
    table_finish_freeing(&stops->by_pid);
    vec_finish(&stops->absences);
    free(stops);
}

/* Intervals come in order. One that touches the last becomes part of it. */
static void intervals_add(struct intervals *list, int64_t from_ns, int64_t to_ns)
{
    if (list->count && list->items[list->count - 1].to_ns >= from_ns) {
        list->items[list->count - 1].to_ns = to_ns;
        return;
    }
    if (list->count == MOST_INTERVALS)
        memmove(list->items, list->items + 1, --list->count * sizeof *list->items);
    vec_push(list, (struct interval){from_ns, to_ns});
}

static int64_t intervals_overlap(const struct intervals *list, int64_t from_ns, int64_t to_ns)
{
    int64_t sum_ns = 0;
    vec_each(interval, list)
        sum_ns += MAX(MIN(interval->to_ns, to_ns) - MAX(interval->from_ns, from_ns), 0);
    return sum_ns;
}

static int64_t cpu_clock_ns(clockid_t clock)
{
    struct timespec used = {0};
    clock_gettime(clock, &used);
    return used.tv_sec * NS_PER_S + used.tv_nsec;
}

static void forget_ended(struct target *target)
{
    struct table *by_pid = &target->stops->by_pid;
    VEC(uint64_t) ended = {0};
    table_each(entry, by_pid)
        if (!processes_space(target, (pid_t)entry->key))
            vec_push(&ended, entry->key);
    vec_each(pid, &ended) {
        struct history *history = table_remove(by_pid, *pid);
        vec_finish(&history->stops);
        free(history);
    }
    vec_finish(&ended);
}

void stops_begin_round(struct target *target, int64_t now_ns, bool has_watchdog)
{
    struct stops *stops = target->stops;
    stops->last_round_ns = MAX(stops->round_ns, target->started_ns);
    int64_t own_cpu_ns = cpu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t busy_ns = stops->round_ns ? own_cpu_ns - stops->own_cpu_ns : 0;
    if (now_ns - stops->last_round_ns - busy_ns >
        (has_watchdog ? WATCHDOG_ROUND_NS : UNWATCHED_ROUND_NS))
        intervals_add(&stops->absences, stops->last_round_ns, now_ns);
    stops->round_ns = now_ns;
    stops->own_cpu_ns = own_cpu_ns;
    forget_ended(target);
    const struct process *named = processes_get(target, target->processes.pid);
    if (named)
        stops_look(target, named);
}

void stops_look(struct target *target, const struct process *process)
{
    struct stops *stops = target->stops;
    struct history *history = table_get(&stops->by_pid, (uint64_t)process->pid);
    if (!history) {
        history = xcalloc(1, sizeof *history);
        table_put(&stops->by_pid, (uint64_t)process->pid, history);
    }
    if (history->looked_ns == stops->round_ns)
        return;
    int64_t cpu_ns = cpu_clock_ns(process->cpu_clock);
    bool is_stopped = inspect_is_stopped(target->inspector, process->pid, process->anchor_tid);
    /* It may have got on between two looks, as under strace. The CPU time that it used shows that.
     */
    int64_t used_ns = history->looked_ns ? cpu_ns - history->cpu_ns : 0;
    int64_t from_ns = stops->last_round_ns + (history->is_stopped ? used_ns : 0);
    if ((is_stopped || history->is_stopped) && from_ns < stops->round_ns) {
        intervals_add(&history->stops, from_ns, stops->round_ns);
        stops->total_ns += stops->round_ns - MAX(from_ns, stops->counted_until_ns);
        stops->counted_until_ns = stops->round_ns;
    }
    history->looked_ns = stops->round_ns;
    history->cpu_ns = cpu_ns;
    history->is_stopped = is_stopped;
}

int64_t stops_between(const struct stops *stops, pid_t pid, int64_t from_ns, int64_t to_ns)
{
    const struct history *history = table_get(&stops->by_pid, (uint64_t)pid);
    if (!history)
        return 0;
    int64_t since_look_ns = history->is_stopped ? to_ns - MAX(history->looked_ns, from_ns) : 0;
    return intervals_overlap(&history->stops, from_ns, to_ns) + MAX(since_look_ns, 0);
}

int64_t stops_unstopped_since(const struct stops *stops, pid_t pid, int64_t from_ns)
{
    return stops->round_ns - from_ns - stops_between(stops, pid, from_ns, stops->round_ns) -
           intervals_overlap(&stops->absences, from_ns, stops->round_ns);
}

int64_t stops_total_ns(const struct stops *stops)
{
    return stops->total_ns;
}
