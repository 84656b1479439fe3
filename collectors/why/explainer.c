#include "collectors/why/explainer.h"

#include "collectors/maps/rings.h"
#include "collectors/target/processes.h"
#include "collectors/why/episode_decode.h"
#include "collectors/why/fiber_polls.h"
#include "snapshot/why.h"

#define LOOKING_NS (60 * NS_PER_MS) /* for the open calls of one snapshot */
#define SHORT_WAIT_NS NS_PER_MS     /* a thread that has waited for less is not looked at */
#define PROMISED_NS (10 * NS_PER_MS)

enum {
    MOST_RECORDS = 1024, /* more than the ring holds */
};

struct explainer {
    struct target *target;
    struct live_rows *live_rows;
    struct ring *ring;
    struct timeline timeline;
    struct episode_decoder decoder;
    struct present present;
    struct readiers readiers;
    struct fiber_polls fibers;
    size_t rows_seen;
    int64_t next_fiber_poll_ns;
    int64_t looking_until_ns;
};

struct explainer *explainer_create(struct target *target, struct live_rows *live_rows)
{
    struct explainer *explainer = xcalloc(1, sizeof *explainer);
    *explainer = (struct explainer){
        .target = target,
        .live_rows = live_rows,
        .decoder = {target, .timeline = &explainer->timeline},
        .present = {.target = target},
        .fibers = {target, &explainer->timeline, &explainer->present,
                   .readiers = &explainer->readiers},
    };
    return explainer;
}

void explainer_destroy(struct explainer *explainer)
{
    ring_destroy(explainer->ring);
    fiber_polls_finish(&explainer->fibers);
    readiers_finish(&explainer->readiers);
    present_finish(&explainer->present);
    episode_decoder_finish(&explainer->decoder);
    timeline_finish(&explainer->timeline);
    free(explainer);
}

static void on_record(void *context, const void *record, size_t size)
{
    struct explainer *explainer = context;
    const struct pd_episode *episode = record;
    if (size >= sizeof(struct pd_readying) && episode->kind == PD_READYING)
        fiber_polls_on_readying(&explainer->fibers, record);
    else if (size >= sizeof *episode && size - sizeof *episode >= episode->stack_bytes)
        episode_decode(&explainer->decoder, episode);
}

bool explainer_start(struct explainer *explainer, struct probes *probes, struct error *error)
{
    struct maps *maps = explainer->target->maps;
    explainer->readiers.probes = probes;
    explainer->ring = ring_create(maps, maps->episodes_fd, on_record, explainer, error);
    /* This also tells the kernel which processes to follow. */
    present_refresh(&explainer->present);
    return explainer->ring != NULL;
}

static bool has_fiber_rows(struct explainer *explainer)
{
    struct pd_control *control = explainer->target->maps->control;
    const struct row_list *rows = &explainer->live_rows->all;
    for (; explainer->rows_seen < rows->count; explainer->rows_seen++)
        if (rows->items[explainer->rows_seen]->on_fiber)
            SHARED_STORE(control->has_fibers, 1);
    return control->has_fibers;
}

int64_t explainer_poll(struct explainer *explainer)
{
    if (ring_read(explainer->ring, MOST_RECORDS))
        return 0;
    if (!has_fiber_rows(explainer))
        return INT64_MAX;
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= explainer->next_fiber_poll_ns) {
        /* At random, so as not to keep step with a loop. The session's waits are rounded up. */
        int64_t jitter_ns = (int64_t)(hash_number(0, (uint64_t)now_ns) % FIBER_POLL_NS);
        explainer->next_fiber_poll_ns = now_ns + (FIBER_POLL_NS - NS_PER_MS) / 2 + jitter_ns;
        fiber_polls_run(&explainer->fibers);
    }
    readiers_review(&explainer->readiers, now_ns);
    return explainer->next_fiber_poll_ns;
}

void explainer_watch_fiber(struct explainer *explainer, pid_t pid, uint64_t fiber, int64_t since_ns,
                           int64_t ns)
{
    const struct process *process = processes_get(explainer->target, pid);
    if (process && fiber)
        fiber_polls_watch(&explainer->fibers, process, fiber, since_ns, clock_monotonic_ns() + ns);
}

static bool last_of_fiber(const struct explainer *explainer, const struct explained_call *call,
                          struct episode *episode)
{
    return call->fiber &&
           fiber_polls_last(&explainer->fibers, timeline_key(call->exec_id, 0, call->fiber),
                            call->end_ns, episode);
}

struct why explain_ended(struct explainer *explainer, const struct explained_call *call,
                         struct arena *arena)
{
    int64_t call_ns = call->end_ns - call->start_ns;
    /* Its episodes were sent before it ended. */
    if (call_ns >= PD_CALL_QUANTUM_NS / 2)
        ring_drain(explainer->ring, MOST_RECORDS);
    struct episode last;
    struct why why = explanation_build(explainer->target, &explainer->timeline, call, &last,
                                       last_of_fiber(explainer, call, &last), arena);
    if (call_ns >= PROMISED_NS && why_unexplained_ns(&why, call_ns) > call_ns / 10)
        SHARED_ADD(explainer->target->maps->control->lost[PD_LOST_EXPLANATIONS], 1);
    return why;
}

void explainer_look(struct explainer *explainer, struct snapshot *snapshot)
{
    present_refresh(&explainer->present);
    ring_drain(explainer->ring, MOST_RECORDS);
    present_collect(&explainer->present, snapshot);
    explainer->looking_until_ns = clock_monotonic_ns() + LOOKING_NS;
}

/* `present_ns` is the time for which the thread has been in its present state. */
static struct state_times times_so_far(const struct pd_thread_state *thread,
                                       const struct explained_call *call,
                                       const struct pd_call *entry, int64_t present_ns)
{
    struct state_times times = {
        .are_known = true,
        .has_every_long_wait = call->start_ns >= (int64_t)thread->unfollowed_until_ns,
        .runnable_ns = MAX((int64_t)(thread->waiting_ns - entry->usage.waiting_ns), 0) +
                       (thread->state == PD_RUNNABLE ? present_ns : 0),
        .blocked_ns = MAX((int64_t)(thread->blocked_ns - entry->thread_blocked_ns), 0) +
                      (thread->state == PD_BLOCKED ? present_ns : 0),
    };
    if (!times.has_every_long_wait)
        times.blocked_ns = MAX(call->end_ns - call->start_ns - times.runnable_ns -
                                   (int64_t)(thread->cpu_ns - entry->usage.running_ns),
                               0);
    return times;
}

struct why explain_open(struct explainer *explainer, struct explained_call call,
                        const struct pd_call *entry, struct arena *arena)
{
    struct present *present = &explainer->present;
    call.end_ns = MIN(call.end_ns, present->at_ns);
    if (call.end_ns <= call.start_ns || clock_monotonic_ns() > explainer->looking_until_ns)
        return (struct why){0};
    struct episode latest[2];
    size_t count = last_of_fiber(explainer, &call, latest);
    const struct pd_thread_state *thread = NULL;
    if (!call.fiber)
        thread = thread_states_find(&present->threads, call.tid);
    else if (count && latest[0].state == WHY_RUNNING)
        thread = present_host(present, call.pid, call.fiber);
    int64_t present_ns = thread ? call.end_ns - MAX((int64_t)thread->since_ns, call.start_ns) : 0;
    const struct episode *wait = present_ns >= SHORT_WAIT_NS ? present_wait(present, thread) : NULL;
    if (wait)
        latest[count++] = *wait;
    else if (present_ns > 0 && thread->state == PD_RUNNABLE)
        latest[count++] =
            (struct episode){WHY_RUNNABLE, call.end_ns, present_ns, present_ns,
                             .reason = thread->flags & PD_THROTTLED ? REASON_THROTTLED : NULL};
    if (thread && entry && !call.fiber)
        call.times = times_so_far(thread, &call, entry, MAX(present_ns, 0));
    return explanation_build(explainer->target, &explainer->timeline, &call, latest, count, arena);
}
