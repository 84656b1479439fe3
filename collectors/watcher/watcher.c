#include "collectors/watcher/watcher.h"

#include "base/clock.h"
#include "collectors/maps/rings.h"
#include "collectors/proc/task.h"
#include "collectors/target/processes.h"
#include "collectors/watcher/fiber_looks.h"
#include "collectors/watcher/found_calls.h"
#include "collectors/watcher/strand_proofs.h"
#include "collectors/watcher/strand_watchpoints.h"
#include "collectors/watcher/strands.h"
#include "collectors/watcher/thread_looks.h"

#include <limits.h>
#include <string.h>

#define POLL_NS (10 * NS_PER_MS)
/* Samples come less often if they take more than this part of perfdash's time. */
#define MOST_LOAD 0.25
#define LONGEST_PERIOD_NS (150 * NS_PER_MS)
/* Past this, a call of 100 ms may show too little of itself. */
#define LONGEST_SURE_PERIOD_NS (35 * NS_PER_MS)
#define LOAD_WINDOW_NS (250 * NS_PER_MS)
/* By then a cut call that goes on has been seen. */
#define CUT_CALL_SOUGHT_NS NS_PER_S

/* So that its ids are none of those that open_calls.c gives out. */
#define FIRST_ID (UINT64_C(1) << 48)

struct watcher {
    struct watcher_handles *handles; /* its own copy */
    bool is_running;
    struct ring *samples;
    struct strands strands;
    struct thread_looks threads;
    struct fiber_looks fibers;
    int64_t started_ns, next_poll_ns, next_scan_ns;
    int64_t window_began_ns, window_busy_ns;
    uint64_t last_id;
};

struct watcher *watcher_create(const struct watcher_handles *handles)
{
    struct watcher *watcher = xcalloc(1, sizeof *watcher);
    watcher->handles = xcalloc(1, sizeof *handles);
    *watcher->handles = *handles;
    watcher->threads.strands = watcher->fibers.strands = &watcher->strands;
    watcher->last_id = FIRST_ID;
    return watcher;
}

static void stop(struct watcher *watcher)
{
    strands_finish(watcher->handles->watchpoints, &watcher->strands);
    thread_looks_finish(&watcher->threads);
    fiber_looks_finish(&watcher->fibers);
    ring_destroy(watcher->samples);
    watcher->samples = NULL;
    watcher->is_running = false;
}

void watcher_destroy(struct watcher *watcher)
{
    if (watcher->handles->watchpoints) {
        stop(watcher);
        watchpoints_destroy(watcher->handles->watchpoints);
    }
    free(watcher->handles);
    free(watcher);
}

void watcher_prepare(struct watcher *watcher)
{
    int code = 0;
    watcher->handles->watchpoints = watchpoints_create(watcher->handles->maps, &code);
    if (code)
        journal_tell(
            &watcher->handles->target->journal, REPORT_NOTICE,
            "no hardware watchpoints (%s): while a function is sampled, its long and stuck "
            "calls are found only if they block; see 'perfdash doctor'",
            strerror(code));
}

static void on_sample(void *context, const void *record, size_t size)
{
    struct watcher *watcher = context;
    const struct pd_sample *sample = record;
    if (size < sizeof *sample)
        return;
    watcher->handles->on_usage(watcher->handles->context, (pid_t)sample->tid, &sample->usage);
    thread_looks_on_sample(watcher->handles, &watcher->threads, sample);
}

static void set_period(struct watcher *watcher, int64_t period_ns)
{
    period_ns = MIN(MAX(period_ns, PD_SHORTEST_SAMPLE_PERIOD_NS), LONGEST_PERIOD_NS);
    watcher->threads.period_ns = period_ns;
    SHARED_STORE(watcher->handles->maps->control->sample_period_ns, (uint64_t)period_ns);
    if (period_ns > LONGEST_SURE_PERIOD_NS)
        journal_note(&watcher->handles->target->journal,
                     "too many threads or goroutines were busy to look at each often enough: calls "
                     "of up to half a second may be missing from the slowest of sampled rows");
}

void watcher_start(struct watcher *watcher)
{
    watcher->started_ns = clock_monotonic_ns();
    if (watcher->is_running)
        return;
    set_period(watcher, 0);
    watcher->is_running = true;
    watcher->window_began_ns = watcher->started_ns;
    watcher->window_busy_ns = 0;
}

/* Mapping the ring can wait until the probes are out. */
static bool open_ring(struct watcher *watcher)
{
    struct error error = {0};
    if (!watcher->samples)
        watcher->samples = ring_create(watcher->handles->maps, watcher->handles->maps->samples_fd,
                                       on_sample, watcher, &error);
    if (!watcher->samples)
        journal_note(&watcher->handles->target->journal,
                     "long and stuck calls of sampled rows are missed: %s", error.message);
    return watcher->samples != NULL;
}

static void adapt_period(struct watcher *watcher, int64_t began_ns, int64_t busy_ns)
{
    watcher->window_busy_ns += busy_ns;
    int64_t length_ns = began_ns - watcher->window_began_ns;
    if (length_ns < LOAD_WINDOW_NS)
        return;
    double load = (double)watcher->window_busy_ns / (double)length_ns;
    double factor = MIN(MAX(load / MOST_LOAD, 0.5), 1.5);
    set_period(watcher, (int64_t)((double)watcher->threads.period_ns * factor));
    watcher->window_began_ns = began_ns;
    watcher->window_busy_ns = 0;
}

/* Going through a program's fibers can take any time, so there the search never ends. */
static bool seeks_cut_calls(const struct watcher *watcher)
{
    const struct pd_control *control = watcher->handles->maps->control;
    int64_t latest_ns = MAX((int64_t)SHARED_LOAD(control->last_cut_ns), watcher->started_ns);
    return watcher->handles->live_rows->cut_count &&
           (control->has_fibers || clock_monotonic_ns() - latest_ns < CUT_CALL_SOUGHT_NS);
}

static bool is_needed(const struct watcher *watcher)
{
    return watcher->handles->live_rows->held_back.count || watcher->strands.by_key.count ||
           seeks_cut_calls(watcher);
}

/* A call that was cut just before the samples were turned off has not turned them on again. */
static void stop_if_idle(struct watcher *watcher)
{
    if (is_needed(watcher))
        return;
    SHARED_STORE(watcher->handles->maps->control->sample_period_ns, 0);
    if (is_needed(watcher))
        set_period(watcher, watcher->threads.period_ns);
    else
        stop(watcher);
}

/* The explainer finds by itself only the fibers whose calls a probe has seen. */
static void point_out_fibers(const struct watcher *watcher)
{
    table_each(entry, &watcher->strands.by_key) {
        const struct strand *strand = entry->value;
        const struct strand_call *call = strand->calls.count ? strand->calls.items : NULL;
        if (call && (call->alive_ns > call->since_ns || call->seen_again))
            explainer_watch_fiber(watcher->handles->explainer, strand->pid, strand->fiber,
                                  call->since_ns, 2 * watcher->threads.period_ns);
    }
}

int64_t watcher_poll(struct watcher *watcher, bool at_once)
{
    /* The kernel turns the samples on by itself for a cut call. */
    if (!watcher->is_running && SHARED_LOAD(watcher->handles->maps->control->sample_period_ns))
        watcher_start(watcher);
    if (!watcher->is_running)
        return INT64_MAX;
    int64_t now_ns = clock_monotonic_ns();
    if (!at_once && now_ns < watcher->next_poll_ns)
        return watcher->next_poll_ns;
    watcher->next_poll_ns = now_ns + POLL_NS;
    int64_t cpu_ns = task_own_cpu_ns();
    if (!open_ring(watcher) || ring_read(watcher->samples, INT_MAX))
        return watcher->next_poll_ns;
    thread_looks_review(watcher->handles, &watcher->threads, now_ns);
    if (now_ns >= watcher->next_scan_ns) {
        watcher->next_scan_ns = now_ns + watcher->threads.period_ns - POLL_NS;
        fiber_looks_run(watcher->handles, &watcher->fibers);
    }
    strands_settle(watcher->handles, &watcher->strands);
    point_out_fibers(watcher);
    adapt_period(watcher, now_ns, task_own_cpu_ns() - cpu_ns);
    stop_if_idle(watcher);
    return watcher->next_poll_ns;
}

bool watcher_can_follow_exactly(const struct watcher *watcher, const struct pd_call *call)
{
    return watchpoints_exist(watcher->handles->watchpoints) && call->frame && call->own_stack &&
           !call->fiber && !(call->body & PD_INLINED_BODY);
}

static bool add(struct watcher *watcher, pid_t pid, pid_t tid, uint64_t fiber,
                const struct strand_call *call)
{
    const struct process *process = processes_get(watcher->handles->target, pid);
    if (!watcher->is_running || !process)
        return false;
    if (!fiber)
        thread_looks_expect(&watcher->threads, pid, tid);
    return strand_add(strands_get(&watcher->strands, process, tid, fiber), call);
}

bool watcher_follow(struct watcher *watcher, struct pd_handle handle, const struct pd_call *call)
{
    struct live_row *row = live_rows_get(watcher->handles->live_rows, call->row);
    if (!row_is_watched(row) || call->body & PD_INLINED_BODY || (!call->own_stack && !call->fiber))
        return false;
    return add(watcher, (pid_t)call->pid, (pid_t)call->tid, call->fiber,
               &(struct strand_call){
                   .row = row,
                   .body = call->body,
                   .frame = call->frame,
                   .return_address = call->return_address,
                   .since_ns = (int64_t)handle.start_ns,
                   .alive_ns = (int64_t)handle.start_ns,
                   .taken = handle,
                   .is_handed_over = true,
               });
}

void watcher_adopt(struct watcher *watcher, const struct earlier_call *call)
{
    add(watcher, call->pid, call->tid, call->fiber,
        &(struct strand_call){
            .id = call->id,
            .row = call->row,
            .body = call->body,
            .frame = call->frame,
            .return_address = call->return_address,
            .since_ns = call->found_ns,
            .alive_ns = call->found_ns,
            .is_handed_over = true,
            .before_attach = true,
            .stuck = call->stuck,
        });
}

/* Until now their exits have vouched for them, and from now on the watcher's own proofs must. */
void watcher_arm(struct watcher *watcher)
{
    bool has_fibers = false;
    table_each(entry, &watcher->strands.by_key) {
        struct strand *strand = entry->value;
        bool is_new = false;
        vec_each(call, &strand->calls)
            is_new |= call->is_handed_over;
        if (is_new && !strand->fiber)
            watchpoints_assign(watcher->handles, strand);
        has_fibers |= is_new && strand->fiber;
    }
    if (has_fibers)
        fiber_looks_scan(watcher->handles, &watcher->fibers);
    int64_t now_ns = clock_monotonic_ns();
    table_each(entry, &watcher->strands.by_key) {
        vec_each(call, &((struct strand *)entry->value)->calls) {
            call->alive_ns = call->is_handed_over ? now_ns : call->alive_ns;
            call->is_handed_over = false;
        }
    }
}

bool watcher_follows(const struct watcher *watcher, struct pd_handle handle,
                     const struct pd_call *call)
{
    const struct strand *strand =
        strands_find(&watcher->strands, call->exec_id, (pid_t)call->tid, call->fiber);
    for (size_t i = 0; strand && i < strand->calls.count; i++)
        if (strand->calls.items[i].taken.start_ns == handle.start_ns &&
            strand->calls.items[i].taken.slot == handle.slot)
            return true;
    return false;
}

bool watcher_check(struct watcher *watcher)
{
    bool newly_stuck = false;
    table_each(entry, &watcher->strands.by_key)
        newly_stuck |= found_calls_check(watcher->handles, entry->value);
    return newly_stuck;
}

void watcher_list(struct watcher *watcher, struct arena *arena, struct open_call_list *list)
{
    table_each(entry, &watcher->strands.by_key)
        found_calls_list(watcher->handles, entry->value, &watcher->last_id, arena, list);
}
