#include "collectors/why/explanation.h"

#include "base/clock.h"
#include "bpf/episodes.h"
#include "collectors/runtimes/runtime.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/target/processes.h"
#include "collectors/why/named_stacks.h"
#include "collectors/why/objects.h"
#include "collectors/why/parts.h"
#include "snapshot/why.h"

#include <string.h>

/* About as much time as sampling can leave unreported at a call's two ends. */
#define UNSAMPLED_NS NS_PER_MS

enum {
    UNSAMPLED_ONE_IN = 12,
    LONGEST_QUEUE = 16384, /* of threads that pass a lock on */
    SHORT_WAIT_ONE_IN = 8, /* of the call */
};

struct builder {
    struct target *target;
    const struct timeline *timeline;
    const struct explained_call *call;
    const struct space *space;
    struct arena *scratch;
    const struct frame *function; /* NULL for a span */
    struct part_sums sums;
    double short_wait_factor; /* by which the sampled ones fall short of them all */
    int64_t hosted_ns;        /* for which a fiber was seen on a thread */
    int64_t host_waits_ns;    /* of that, what the thread spent blocked or runnable */
};

/* Where a wait for a lock was spent behind one holder. */
struct hold {
    const struct episode *release; /* the wait that the holder ended */
    int64_t from_ns;
};

static uint64_t waker_key(const struct builder *builder, const struct episode *wait)
{
    const struct process *process = processes_get(builder->target, wait->waker.pid);
    return timeline_key(process ? process->exec_id : builder->call->exec_id, wait->waker.tid,
                        wait->waker.fiber);
}

/* Threads that queue for a lock pass it on. The one to blame is not the last of them, but the one
 * that kept the queue waiting. */
static struct hold find_hold(const struct builder *builder, const struct episode *wait)
{
    struct hold hold = {wait, wait->end_ns - wait->length_ns};
    for (int i = 0; i < LONGEST_QUEUE && wait->lock; i++) {
        const struct episode *before = NULL;
        struct episodes episodes = timeline_of(builder->timeline, waker_key(builder, hold.release));
        vec_each(each, &episodes)
            if ((*each)->lock == wait->lock && (*each)->end_ns < hold.release->end_ns &&
                (*each)->end_ns > (before ? before->end_ns : hold.from_ns))
                before = *each;
        if (!before)
            break;
        if (!before->waker.tid ||
            hold.release->end_ns - before->end_ns > before->end_ns - hold.from_ns) {
            hold.from_ns = before->end_ns;
            break;
        }
        hold.release = before;
    }
    return hold;
}

/* Where the holder spent most of the wait. Empty if too little of that was seen. */
static struct stack stack_while_holding(const struct builder *builder, struct hold hold)
{
    const struct episode *release = hold.release;
    const struct space *space = processes_space(builder->target, release->waker.pid);
    struct episodes episodes = timeline_of(builder->timeline, waker_key(builder, release));
    struct part_sums sums = {0};
    int64_t seen_ns = 0;
    int64_t visible_ns = release->end_ns - hold.from_ns;
    vec_each(each, &episodes) {
        int64_t ns = episode_share_ns(*each, hold.from_ns, release->end_ns);
        /* A holder that waits for a CPU stays where it was. */
        if (ns > 0 && (*each)->state == WHY_RUNNABLE && !(*each)->stack.count)
            visible_ns -= ns;
        if (ns <= 0 || (*each)->stack.count < 2 ||
            (release->lock && (*each)->lock == release->lock))
            continue;
        struct why_part piece = {
            .ns = ns,
            .stack = named_stack(builder->target, builder->scratch, space, (*each)->stack)};
        part_sums_add(&sums, &piece, NULL);
        seen_ns += ns;
    }
    struct why why = part_sums_take(&sums, builder->scratch);
    bool is_telling = why.count && seen_ns >= visible_ns / 4;
    return is_telling ? why.items[0].stack : (struct stack){0};
}

/* A wait that is not over yet has the holder's present stack, which stands. */
static const struct waker *waker_of(const struct builder *builder, const struct episode *wait,
                                    const char *reason, bool is_over)
{
    if (!wait->waker.name)
        return NULL;
    struct waker *waker = arena_new(builder->scratch, struct waker, 1);
    waker->held_lock = wait->waker.tid && reason &&
                       (strcmp(reason, REASON_MUTEX) == 0 || strcmp(reason, REASON_DEADLOCK) == 0);
    if (waker->held_lock && is_over && wait->weight_ns == wait->length_ns) {
        struct hold hold = find_hold(builder, wait);
        wait = hold.release;
        waker->stack = stack_while_holding(builder, hold);
    }
    waker->pid = wait->waker.pid;
    waker->tid = wait->waker.tid;
    waker->thread = wait->waker.name;
    waker->fiber_id = wait->waker.fiber_id;
    if (!waker->stack.count)
        waker->stack = named_stack(builder->target, builder->scratch,
                                   processes_space(builder->target, waker->pid), wait->waker.stack);
    return waker;
}

static struct stack inside_call(const struct builder *builder, struct stack stack)
{
    return builder->function ? stack_inside_call(builder->scratch, stack, builder->function,
                                                 builder->call->caller)
                             : stack;
}

static void describe_wait(const struct builder *builder, const struct episode *wait, bool is_over,
                          struct why_part *part)
{
    if (!part->reason && wait->lock)
        part->reason = runtime_wait_reason(runtime_of_space(builder->space), &part->stack);
    part->syscall = wait->syscall;
    part->object = wait->object;
    if (wait->lock) {
        char *name = lock_name(builder->space, wait->lock);
        part->object = arena_strdup(builder->scratch, name);
        free(name);
    }
    part->waited_for = waker_of(builder, wait, part->reason, is_over);
}

static bool is_short_wait(const struct explained_call *call, const struct episode *episode)
{
    return episode->state == WHY_BLOCKED &&
           (episode->weight_ns != episode->length_ns ||
            episode->length_ns <= (call->end_ns - call->start_ns) / SHORT_WAIT_ONE_IN);
}

/* When many threads wait often, the kernel sends only some of the short waits. */
static double short_wait_factor(const struct explained_call *call, struct episodes episodes,
                                const struct episode *latest, size_t latest_count)
{
    int64_t short_ns = 0;
    int64_t missing_ns = call->times.blocked_ns;
    for (size_t i = 0; i < episodes.count + latest_count; i++) {
        const struct episode *episode =
            i < episodes.count ? episodes.items[i] : &latest[i - episodes.count];
        int64_t ns = episode_share_ns(episode, call->start_ns, call->end_ns);
        short_ns += i < episodes.count && is_short_wait(call, episode) ? ns : 0;
        missing_ns -= episode->state == WHY_BLOCKED ? ns : 0;
    }
    return call->times.has_every_long_wait && short_ns && missing_ns > 0
               ? 1 + (double)missing_ns / (double)short_ns
               : 1;
}

static void add_episode(struct builder *builder, const struct episode *episode, bool is_over)
{
    const struct explained_call *call = builder->call;
    int64_t ns = episode_share_ns(episode, call->start_ns, call->end_ns);
    if (ns <= 0)
        return;
    if (episode->state == WHY_RUNNING && !episode->stack.count) {
        builder->hosted_ns += ns;
        return;
    }
    if (episode->syscall || (episode->state == WHY_RUNNABLE && !episode->stack.count))
        builder->host_waits_ns += ns;
    struct why_part part = {
        .state = episode->state,
        .ns = ns,
        .stack = named_stack(builder->target, builder->scratch, builder->space, episode->stack),
        .reason = episode->reason,
    };
    if (episode->state == WHY_BLOCKED)
        describe_wait(builder, episode, is_over, &part);
    part.stack = inside_call(builder, part.stack);
    if (is_over && is_short_wait(call, episode))
        part.ns = (int64_t)((double)ns * builder->short_wait_factor);
    /* A sample of running time stands for the time just before it. A sum has no one time. */
    int64_t length_ns =
        episode->state == WHY_RUNNING && !episode->length_ns ? ns : MIN(ns, episode->length_ns);
    struct stretch when = {MIN(episode->end_ns, call->end_ns) - length_ns - call->start_ns,
                           length_ns};
    part_sums_add(&builder->sums, &part, episode->weight_ns >= episode->length_ns ? &when : NULL);
}

static void add_plain(struct builder *builder, enum why_state state, const char *reason, int64_t ns)
{
    struct why_part part = {state, ns, inside_call(builder, (struct stack){0}), .reason = reason};
    part_sums_add(&builder->sums, &part, NULL);
}

/* Makes the parts of one state add up to its known time. Samples of running time stand for all of
 * it, and waiting for a CPU needs no detail. Blocked time that was not sampled stays unexplained.
 */
static void fit(struct builder *builder, enum why_state state, int64_t total_ns)
{
    int64_t seen_ns = part_sums_total_ns(&builder->sums, state);
    int64_t missing_ns = total_ns - seen_ns;
    bool is_small = missing_ns <= UNSAMPLED_NS + total_ns / UNSAMPLED_ONE_IN;
    if (missing_ns < 0 ||
        (seen_ns && (state == WHY_RUNNING || missing_ns <= seen_ns / UNSAMPLED_ONE_IN)))
        part_sums_scale(&builder->sums, state, MAX(total_ns, 0));
    else if (is_small || state != WHY_BLOCKED)
        add_plain(builder, state, NULL, missing_ns);
}

static void fit_to_counters(struct builder *builder, int64_t call_ns)
{
    const struct state_times *times = &builder->call->times;
    int64_t blocked_ns = MIN(times->blocked_ns, call_ns);
    int64_t runnable_ns = MIN(times->runnable_ns, call_ns - blocked_ns);
    int64_t stolen_ns = MIN(times->stolen_ns, call_ns - blocked_ns - runnable_ns);
    fit(builder, WHY_BLOCKED, blocked_ns);
    fit(builder, WHY_RUNNABLE, runnable_ns);
    fit(builder, WHY_RUNNING, call_ns - blocked_ns - runnable_ns - stolen_ns);
    add_plain(builder, WHY_RUNNABLE, REASON_STOLEN, stolen_ns);
}

/* Without counters, the episodes are all that is known. They may come to a little more or less. */
static void fit_to_duration(struct builder *builder, int64_t call_ns)
{
    int64_t running_ns = builder->hosted_ns - builder->host_waits_ns;
    if (builder->call->fiber && running_ns > part_sums_total_ns(&builder->sums, WHY_RUNNING))
        fit(builder, WHY_RUNNING, running_ns);
    int64_t times_ns[] = {[WHY_RUNNING] = 0, [WHY_RUNNABLE] = 0, [WHY_BLOCKED] = 0};
    int64_t seen_ns = 0;
    for (enum why_state state = 0; state < COUNT_OF(times_ns); state++)
        seen_ns += times_ns[state] = part_sums_total_ns(&builder->sums, state);
    /* The time since the last sample or look was most likely spent running. */
    int64_t missing_ns = call_ns - seen_ns;
    if (seen_ns && missing_ns > 0 && missing_ns <= 2 * PD_BACKGROUND_QUANTUM_NS)
        fit(builder, WHY_RUNNING, times_ns[WHY_RUNNING] + missing_ns);
    /* The ends of a park are known less well than any time on a thread. */
    if (builder->call->fiber && missing_ns < 0 && times_ns[WHY_BLOCKED] > -missing_ns) {
        part_sums_scale(&builder->sums, WHY_BLOCKED, times_ns[WHY_BLOCKED] + missing_ns);
        return;
    }
    for (enum why_state state = 0; missing_ns < 0 && state < COUNT_OF(times_ns); state++)
        part_sums_scale(&builder->sums, state,
                        (int64_t)((double)times_ns[state] / (double)seen_ns * (double)call_ns));
}

static const struct frame *function_frame(struct arena *arena, const struct live_row *row)
{
    if (!row->coroutine)
        return row->kind == ROW_FUNCTION ? row_frame(arena, row) : NULL;
    struct frame *frame = arena_copy(arena, row_frame(arena, row), 1, sizeof *frame);
    frame->function = arena_strdup(arena, row->coroutine->frame_name);
    return frame;
}

struct why explanation_build(struct target *target, const struct timeline *timeline,
                             const struct explained_call *call, const struct episode *latest,
                             size_t latest_count, struct arena *arena)
{
    struct builder builder = {
        .target = target,
        .timeline = timeline,
        .call = call,
        .space = processes_space(target, call->pid),
        .scratch = arena_create(),
        .function = function_frame(arena, call->row),
    };
    /* Most calls that make a row's list are too short to have any. */
    struct episodes episodes = {0};
    if (call->end_ns - call->start_ns >= PD_CALL_QUANTUM_NS / 2)
        episodes = timeline_of(timeline, timeline_key(call->exec_id, call->tid, call->fiber));
    builder.short_wait_factor = short_wait_factor(call, episodes, latest, latest_count);
    vec_each(episode, &episodes)
        add_episode(&builder, *episode, true);
    for (size_t i = 0; i < latest_count; i++)
        add_episode(&builder, &latest[i], false);
    if (call->times.are_known)
        fit_to_counters(&builder, call->end_ns - call->start_ns);
    else
        fit_to_duration(&builder, call->end_ns - call->start_ns);
    struct why why = part_sums_take(&builder.sums, arena);
    arena_release(builder.scratch);
    return why;
}
