/*
 * Names managed frames, and tells slow calls of the garbage collections that they overlapped. It
 * has no rules: it serves the rows of every .NET process, also those of native functions.
 *
 * One feed tells of each new method, also when it is compiled again at a higher tier. A rundown
 * lists those from before. Pauses have a feed of their own, since at the level of detail that names
 * need, the collector would also send an event for each 100 KB that is allocated. All of this comes
 * late, so each snapshot is revised with what is known by then.
 */
#include "base/clock.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/feeds.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/method_table.h"
#include "collectors/runtimes/monitor.h"
#include "collectors/target/processes.h"
#include "snapshot/revise.h"

#include <poll.h>

/* By then the runtime has sent its event about a method that has run. */
#define SETTLED_NS (200 * NS_PER_MS)
/* A rundown costs the target a good deal. */
#define RUNDOWN_GAP_NS (30 * NS_PER_S)
#define RUNDOWN_POLL_NS (10 * NS_PER_MS)
#define RUNDOWN_PATIENCE_NS (3 * NS_PER_S)
#define SOCKET_PATIENCE_NS (2 * NS_PER_S)
#define ENDED_KEPT_NS (10 * NS_PER_S)

#define KEYWORD_GC 0x1
#define KEYWORD_LOADER 0x8
#define KEYWORD_JIT 0x10
#define KEYWORD_READY_TO_RUN UINT64_C(0x2000000000)

enum {
    MOST_METHODS = 1 << 20, /* a program can make new ones for ever; then the table starts afresh */
    MOST_ENDED = 64,        /* processes whose pauses are kept */
};

static const struct provider code_provider = {
    RUNTIME_PROVIDER, KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_READY_TO_RUN, .level = LEVEL_VERBOSE};
static const struct provider pause_provider = {RUNTIME_PROVIDER, KEYWORD_GC, .level = LEVEL_INFO};
static const struct eventpipe_request code_request = {&code_provider, .provider_count = 1};
static const struct eventpipe_request pause_request = {&pause_provider, .provider_count = 1};

struct named_process {
    pid_t pid;
    struct method_table table;
    struct eventpipe *rundown; /* NULL unless one is under way */
    bool is_asked_about, has_missed_method;
    int rundown_count; /* since its feed began */
    int64_t next_rundown_ns;
    int64_t ended_ns; /* or 0 */
};

struct names {
    struct target *target;
    struct feeds *feeds;
    bool has_calls, has_events; /* among the rows */
    bool follows_code, follows_pauses, has_looked_for_sockets, is_drained;
    VEC(struct named_process *) processes; /* the oldest first */
    struct table by_pid;
    struct arena *revised_arena; /* that of the snapshot at hand */
};

static void process_destroy(struct named_process *process)
{
    eventpipe_destroy(process->rundown);
    method_table_finish(&process->table);
    free(process);
}

static struct named_process *process_for(struct names *names, pid_t pid)
{
    struct named_process *process = table_get(&names->by_pid, (uint64_t)pid);
    if (!process) {
        process = xcalloc(1, sizeof *process);
        process->pid = pid;
        table_put(&names->by_pid, (uint64_t)pid, process);
        vec_push(&names->processes, process);
    }
    return process;
}

static void on_event(void *names, const struct trace_event *event)
{
    method_table_add(&process_for(names, event->pid)->table, event);
}

static void on_code_start(void *names, pid_t pid, int64_t at_ns)
{
    (void)at_ns;
    struct named_process *process = process_for(names, pid);
    if (process->ended_ns)
        code_map_finish(&process->table.code);
    process->table.is_whole = false;
    process->ended_ns = process->next_rundown_ns = 0;
    process->rundown_count = 0;
}

static void on_code_end(void *names, pid_t pid, enum feed_ending ending, int64_t at_ns)
{
    (void)at_ns;
    if (ending == FEED_EXITED)
        process_for(names, pid)->ended_ns = clock_monotonic_ns();
}

static void on_code_dropped(void *names, pid_t pid, int64_t count)
{
    (void)count;
    process_for(names, pid)->table.is_whole = false;
}

/* The runtime decides whether to tell of a method before it compiles it. So one that it was
 * compiling when the feed began has no event, and may have been too late for the rundown as well.
 * That is worth one more. */
static void suspect_missed_method(struct named_process *process)
{
    if (process->rundown_count != 1 || process->rundown || !process->table.is_whole)
        return;
    process->has_missed_method = true;
    process->next_rundown_ns = 0;
}

/* A method of unknown size reaches up to the next one, so the next must have had time to come. */
static struct code_name name_at(void *context, const struct code_sighting *sighting)
{
    struct names *names = context;
    struct named_process *process = table_get(&names->by_pid, (uint64_t)sighting->pid);
    if (!process)
        return (struct code_name){0};
    process->is_asked_about = true;
    bool is_settled = names->is_drained || process->ended_ns ||
                      sighting->met_ns + SETTLED_NS <= feeds_horizon_ns(names->feeds);
    struct code_name name = method_table_name_at(&process->table, sighting->address, is_settled);
    /* The runtime's stubs have no names either, but they call nothing. */
    if (!name.function && is_settled && sighting->is_caller)
        suspect_missed_method(process);
    return name;
}

static void *create(struct monitor_handles *handles)
{
    struct names *names = xcalloc(1, sizeof *names);
    names->target = handles->target;
    names->feeds = feeds_create(handles->target, 0);
    generated_frames_set_namer(unwinder_generated(handles->target->unwinder),
                               (struct code_namer){name_at, names});
    return names;
}

static void destroy(void *monitor)
{
    struct names *names = monitor;
    generated_frames_set_namer(unwinder_generated(names->target->unwinder), (struct code_namer){0});
    feeds_destroy(names->feeds);
    vec_each(process, &names->processes)
        process_destroy(*process);
    vec_finish(&names->processes);
    table_finish(&names->by_pid);
    free(names);
}

/* Where only events are counted, there may never be a stack to name. Returns when to call it next.
 */
static int64_t tend_rundown(struct names *names, struct named_process *process, int64_t now_ns)
{
    struct method_table *table = &process->table;
    if (table->code.count >= MOST_METHODS) {
        code_map_finish(&table->code);
        table->is_whole = false;
    }
    if (!process->rundown && (!table->is_whole || process->has_missed_method) &&
        !process->ended_ns && (process->is_asked_about || names->follows_pauses) &&
        now_ns >= process->next_rundown_ns) {
        process->has_missed_method = false;
        process->rundown_count++;
        process->next_rundown_ns = now_ns + RUNDOWN_GAP_NS;
        process->rundown = rundown_start(process->pid, NULL);
    }
    if (!process->rundown)
        return INT64_MAX;
    if (!rundown_read(process->rundown, table))
        return now_ns + RUNDOWN_POLL_NS;
    eventpipe_destroy(process->rundown);
    process->rundown = NULL;
    return INT64_MAX;
}

/* Frames that have got their names keep them, but pauses are needed for every snapshot. */
static void forget_ended(struct names *names, int64_t now_ns)
{
    size_t ended = 0, kept = 0;
    vec_each(process, &names->processes)
        ended += (*process)->ended_ns != 0;
    vec_each(each, &names->processes) {
        struct named_process *process = *each;
        bool is_old = process->ended_ns && now_ns - process->ended_ns > ENDED_KEPT_NS;
        if (is_old)
            code_map_finish(&process->table.code);
        if (is_old && ended > MOST_ENDED) {
            table_remove(&names->by_pid, (uint64_t)process->pid);
            process_destroy(process);
            ended--;
        } else {
            names->processes.items[kept++] = process;
        }
    }
    names->processes.count = kept;
}

static int64_t tend_rundowns(struct names *names)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t next_ns = INT64_MAX;
    vec_each(process, &names->processes) {
        int64_t due_ns = tend_rundown(names, *process, now_ns);
        next_ns = MIN(next_ns, due_ns);
    }
    return next_ns;
}

static int64_t poll_names(void *monitor)
{
    struct names *names = monitor;
    names->is_drained = false;
    int64_t feeds_ns = feeds_poll(names->feeds);
    int64_t rundowns_ns = tend_rundowns(names);
    return MIN(feeds_ns, rundowns_ns);
}

static int fd_of(const void *monitor)
{
    return feeds_fd(((const struct names *)monitor)->feeds);
}

static int64_t lag_ns(const void *monitor)
{
    return ((const struct names *)monitor)->processes.count ? SETTLED_NS : 0;
}

/* Counters have no stacks, and events no duration. Other programs are left alone. */
static void follow(struct names *names)
{
    bool is_dotnet = false;
    vec_each(process, &names->target->processes.all)
        is_dotnet = is_dotnet || dotnet_is_in((*process)->space);
    if (is_dotnet && !names->follows_code && (names->has_calls || names->has_events))
        names->follows_code = feeds_add(
            names->feeds, &code_request,
            (struct feed_listener){on_event, on_code_start, on_code_end, on_code_dropped, names});
    if (is_dotnet && !names->follows_pauses && names->has_calls)
        names->follows_pauses = feeds_add(names->feeds, &pause_request,
                                          (struct feed_listener){on_event, .context = names});
}

/* Under `run`, rows of events come only once they fire, which may be too late to ask for names. */
static void catch_up(void *monitor, pid_t pid)
{
    struct names *names = monitor;
    names->has_events = true;
    follow(names);
    feeds_catch_up(names->feeds, pid);
}

static void drain(void *monitor)
{
    struct names *names = monitor;
    int64_t until_ns = clock_monotonic_ns() + RUNDOWN_PATIENCE_NS;
    feeds_poll(names->feeds);
    while (tend_rundowns(names) != INT64_MAX && clock_monotonic_ns() < until_ns)
        poll(NULL, 0, (int)(RUNDOWN_POLL_NS / NS_PER_MS));
    feeds_drain(names->feeds);
    names->is_drained = true;
}

static void explain_missing_names(struct names *names, const struct snapshot *snapshot)
{
    const struct process *process = processes_get(names->target, snapshot->target.pid);
    if (names->has_looked_for_sockets || !names->follows_code || names->processes.count ||
        snapshot->elapsed_ns < SOCKET_PATIENCE_NS || !process || !dotnet_is_in(process->space))
        return;
    names->has_looked_for_sockets = true;
    struct endpoint endpoint;
    struct error error = {0};
    if (endpoint_open(&endpoint, process->pid, &error))
        endpoint_close(&endpoint);
    else
        journal_note(&names->target->journal, "managed frames have no names: %s", error.message);
}

static const struct frame *revise_frame(void *context, const struct frame *frame)
{
    const struct names *names = context;
    return generated_frame_again(unwinder_generated(names->target->unwinder), frame);
}

/* Whether the thread has gone from managed code into the runtime's own, as it does to collect or to
 * wait for a collection. Code that has called a native library goes on during a pause. */
static bool is_in_runtime(const struct stack *stack)
{
    vec_each(frame, stack) {
        const char *module = (*frame)->module;
        if (!module || strstr(module, ".dll"))
            return false;
        if (strcmp(module, "libcoreclr.so") == 0 || strncmp(module, "libclrgc", 8) == 0)
            return true;
    }
    return false;
}

static const struct slow_call *revise_call(void *context, const struct slow_call *call)
{
    const struct names *names = context;
    struct named_process *process = table_get(&names->by_pid, (uint64_t)call->pid);
    return process ? gc_pauses_explain(&process->table.pauses, call, is_in_runtime,
                                       names->revised_arena)
                   : call;
}

static void collect(void *monitor, struct snapshot *snapshot)
{
    struct names *names = monitor;
    names->has_calls |= snapshot->functions.count + snapshot->spans.count > 0;
    names->has_events |= snapshot->events.count > 0;
    follow(names);
    explain_missing_names(names, snapshot);
    if (!names->processes.count)
        return;
    names->revised_arena = snapshot->arena;
    snapshot_revise(snapshot, &(struct reviser){revise_frame, revise_call, names});
    forget_ended(names, clock_monotonic_ns());
}

const struct monitor_type dotnet_names_monitor = {
    .create = create,
    .destroy = destroy,
    .fd = fd_of,
    .poll = poll_names,
    .lag_ns = lag_ns,
    .catch_up = catch_up,
    .drain = drain,
    .collect = collect,
};
