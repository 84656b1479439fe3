/* Serves `counter:SOURCE:NAME`: a feed for each request, and the tallies of all processes. */
#include "base/clock.h"
#include "base/text.h"
#include "collectors/runtimes/dotnet/counter_requests.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/feeds.h"
#include "collectors/runtimes/monitor.h"
#include "collectors/symbols/probe.h"
#include "collectors/target/processes.h"

#include <poll.h>

/* A report comes each second, and then takes a while to get here. */
#define REPORT_NS (1250 * NS_PER_MS)
#define SOONEST_SEARCH_NS (250 * NS_PER_MS)
#define SEARCH_NS (5 * NS_PER_S)
#define SILENCE_NS (3 * NS_PER_S)

enum {
    MOST_FEEDS = 16, /* a runtime can have 64 sessions */
    DRAIN_POLL_MS = 10,
};

struct counters {
    struct target *target;
    struct feeds *feeds;
    size_t feed_count;
    struct counter_requests requests;
    struct counter_tallies tallies;
    struct table processes;     /* of counter_events, by pid, while they are read */
    VEC(struct probe) required; /* the PROBEs that should match */
    int64_t started_ns;         /* when a stream last did; 0 if none has */
    int64_t polled_ns, next_search_ns;
    bool is_drained;
};

static void *create(struct monitor_handles *handles)
{
    struct counters *counters = xcalloc(1, sizeof *counters);
    counters->target = handles->target;
    counters->feeds = feeds_create(handles->target, 0);
    feeds_spare_startups(counters->feeds);
    counter_requests_init(&counters->requests);
    return counters;
}

static void destroy(void *monitor)
{
    struct counters *counters = monitor;
    feeds_destroy(counters->feeds);
    table_each(entry, &counters->processes)
        counter_events_finish(entry->value);
    table_finish_freeing(&counters->processes);
    counter_tallies_finish(&counters->tallies);
    counter_requests_finish(&counters->requests);
    vec_each(probe, &counters->required)
        probe_finish(probe);
    vec_finish(&counters->required);
    free(counters);
}

/* One process at a time goes without the tag, so that a successor carries its totals on. It is the
 * target's first, if that is .NET. */
static struct counter_events *process_for(struct counters *counters, pid_t pid)
{
    struct counter_events *process =
        table_get_or_add(&counters->processes, (uint64_t)pid, sizeof *process);
    if (process->pid)
        return process;
    pid_t first_pid = counters->target->processes.pid;
    const struct space *first = processes_space(counters->target, first_pid);
    bool is_taken = pid != first_pid && first && dotnet_is_in(first);
    table_each(entry, &counters->processes)
        is_taken |= entry->value != process && !((struct counter_events *)entry->value)->tags_pid;
    *process = (struct counter_events){&counters->tallies, &counters->requests.patterns, pid,
                                       .tags_pid = is_taken};
    return process;
}

static void on_first_feed_event(void *counters, const struct trace_event *event)
{
    counter_events_add(process_for(counters, event->pid), event);
}

/* Every feed gets the events of all meters, so those are taken from the first alone. */
static void on_event(void *counters, const struct trace_event *event)
{
    if (strcmp(event->type->provider, METRICS_PROVIDER) != 0)
        on_first_feed_event(counters, event);
}

static void on_start(void *monitor, pid_t pid, int64_t at_ns)
{
    (void)pid;
    struct counters *counters = monitor;
    counters->started_ns = at_ns;
    counters->next_search_ns = MIN(counters->next_search_ns, at_ns + SOONEST_SEARCH_NS);
}

static void on_dropped(void *monitor, pid_t pid, int64_t count)
{
    (void)count;
    journal_note(&((struct counters *)monitor)->target->journal,
                 "some reports of process %d's counters were lost, so totals are too low", pid);
}

static void on_end(void *monitor, pid_t pid, enum feed_ending ending, int64_t at_ns)
{
    (void)at_ns;
    struct counters *counters = monitor;
    struct counter_events *process = table_remove(&counters->processes, (uint64_t)pid);
    if (ending == FEED_CUT_OFF)
        on_dropped(monitor, pid, 0);
    if (ending == FEED_EXITED)
        journal_note(&counters->target->journal,
                     "counters are reported once a second, so they lack the last fraction of a "
                     "second before a process exits");
    if (process && process->tags_pid && ending != FEED_STOPPED)
        counter_tallies_forget(&counters->tallies, pid);
    if (process)
        counter_events_finish(process);
    free(process);
}

/* Only a glob needs to know which EventSources there are. Most are made as a process starts. */
static void find_sources(struct counters *counters)
{
    int64_t now_ns = clock_monotonic_ns();
    counters->next_search_ns =
        now_ns + MIN(MAX(now_ns - counters->started_ns, SOONEST_SEARCH_NS), SEARCH_NS);
    vec_each(process, &counters->target->processes.all)
        if (counters->requests.has_source_globs)
            counter_requests_search(&counters->requests, (*process)->space, (*process)->anchor_tid);
}

static void add_feeds(struct counters *counters)
{
    for (const struct eventpipe_request *request;
         (request = counter_requests_next(&counters->requests));) {
        if (counters->feed_count == MOST_FEEDS) {
            journal_note(&counters->target->journal,
                         "counters were added %d times, which is the limit; attach again for more",
                         MOST_FEEDS);
            continue;
        }
        bool is_first = counters->feed_count++ == 0;
        feeds_add(counters->feeds, request,
                  (struct feed_listener){is_first ? on_first_feed_event : on_event, on_start,
                                         is_first ? on_end : NULL, on_dropped, counters});
    }
}

static bool check_rule(const struct probe_rule *rule, struct error *error)
{
    if (rule->fields.count || rule->by || rule->where || rule->stuck_after_ns > 0)
        return error_usage(error,
                           "%s: a counter has no fields, filter or limit. It is split by "
                           "its tags already",
                           rule->probe);
    return true;
}

static bool add(void *monitor, const struct selection *selection, bool may_wait,
                struct error *error)
{
    struct counters *counters = monitor;
    if (selection->spans.count)
        return error_usage(error, "span %s: a counter cannot be a point of a span",
                           selection->spans.items[0].name);
    vec_each(rule, &selection->probes)
        if (!check_rule(rule, error))
            return false;
    vec_each(rule, &selection->probes) {
        struct probe probe;
        if (!probe_parse(&probe, rule->probe, error))
            return false;
        counter_requests_add(&counters->requests, probe.pattern);
        if (rule->optional)
            probe_finish(&probe);
        else
            vec_push(&counters->required, probe);
    }
    find_sources(counters);
    add_feeds(counters);
    return feeds_settle(counters->feeds, may_wait, error);
}

static bool has_matched(const struct counters *counters, const struct probe *probe)
{
    bool is_matched = false;
    for (size_t i = 0; !is_matched && i < counters->tallies.all.count; i++)
        is_matched = text_glob(probe->pattern, counters->tallies.all.items[i]->counter.name);
    return is_matched;
}

static const char *unmatched(const void *monitor)
{
    const struct counters *counters = monitor;
    return counters->required.count && !counters->started_ns ? counters->required.items[0].text
                                                             : NULL;
}

static int fd_of(const void *monitor)
{
    return feeds_fd(((const struct counters *)monitor)->feeds);
}

static int64_t poll_counters(void *monitor)
{
    struct counters *counters = monitor;
    counters->polled_ns = clock_monotonic_ns();
    int64_t next_ns = feeds_poll(counters->feeds);
    const struct counter_requests *requests = &counters->requests;
    size_t sources_before = requests->sources.all.count;
    bool is_late = false;
    table_each(entry, &counters->processes) {
        struct counter_events *process = entry->value;
        size_t meters_before = requests->meters.all.count;
        counter_requests_learn(&counters->requests, process);
        is_late |= process->has_late_meters && requests->meters.all.count > meters_before;
        process->has_late_meters = false;
        if (process->problem)
            journal_note(&counters->target->journal, "%s", process->problem);
        process->problem = NULL;
    }
    if (clock_monotonic_ns() >= counters->next_search_ns)
        find_sources(counters);
    if (is_late || requests->sources.all.count > sources_before)
        journal_note(&counters->target->journal,
                     "a glob found a new source of counters, whose totals lack what it counted in "
                     "its first moments; name it in full to have it from its start");
    if (!counters->requests.is_due)
        return next_ns;
    add_feeds(counters);
    return clock_monotonic_ns();
}

static int64_t lag_ns(const void *monitor)
{
    return ((const struct counters *)monitor)->feed_count ? REPORT_NS : 0;
}

static void catch_up(void *monitor, pid_t pid)
{
    feeds_catch_up(((struct counters *)monitor)->feeds, pid);
}

/* A source that has not reported yet may be about to. */
static bool is_behind(const struct counters *counters, int64_t at_ns)
{
    bool is_behind = clock_monotonic_ns() < counters->started_ns + REPORT_NS;
    table_each(entry, &counters->processes)
        is_behind |= counter_events_are_behind(entry->value, at_ns);
    return is_behind && counters->target->processes.all.count;
}

/* A runtime makes no last report when it is told to stop, so the next one is waited for. Other
 * monitors may have been drained since the last poll, which was as the session ended. */
static void drain(void *monitor)
{
    struct counters *counters = monitor;
    int64_t end_ns = counters->polled_ns;
    while (is_behind(counters, end_ns) && clock_monotonic_ns() < end_ns + REPORT_NS) {
        poll(&(struct pollfd){feeds_fd(counters->feeds), POLLIN, 0}, 1, DRAIN_POLL_MS);
        feeds_poll(counters->feeds);
    }
    feeds_drain(counters->feeds);
    counters->is_drained = true;
}

/* A meter may be made at any time, so a name that matches nothing is no error. */
static void collect(void *monitor, struct snapshot *snapshot)
{
    struct counters *counters = monitor;
    counter_tallies_collect(&counters->tallies, snapshot);
    bool has_waited =
        counters->started_ns && clock_monotonic_ns() > counters->started_ns + SILENCE_NS;
    vec_each(probe, &counters->required) {
        if ((!has_waited && !counters->is_drained) || has_matched(counters, probe))
            continue;
        snapshot_add_note(snapshot, arena_printf(snapshot->arena,
                                                 "nothing has reported for '%s'; `perfdash list %d "
                                                 "'counter:*:*'` shows what there is",
                                                 probe->text, snapshot->target.pid));
    }
}

const struct monitor_type dotnet_counters_monitor = {
    .takes = probe_is_counter,
    .create = create,
    .destroy = destroy,
    .add = add,
    .unmatched = unmatched,
    .fd = fd_of,
    .poll = poll_counters,
    .lag_ns = lag_ns,
    .catch_up = catch_up,
    .drain = drain,
    .collect = collect,
};
