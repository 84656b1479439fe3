#include "collectors/why/fiber_polls.h"

#include "collectors/runtimes/fibers.h"
#include "collectors/target/processes.h"
#include "collectors/target/threads.h"
#include "collectors/why/episode_decode.h"
#include "collectors/why/named_stacks.h"
#include "collectors/why/objects.h"
#include "snapshot/why.h"

#include <string.h>

#define YOUNG_NS NS_PER_MS
/* A look that comes later than this after its time does not stand for the delay. */
#define LATE_NS (50 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (500 * NS_PER_MS)
#define RUN_NS (3 * NS_PER_MS) /* the most that one run spends on looks */
/* The record of a call that has ended may still be on its way. */
#define KEPT_AFTER_NS (200 * NS_PER_MS)

enum {
    AGE_OVER_INTERVAL = 16,
    INTERVAL_NS_A_FIBER = 20000, /* with many, each is looked at less often */
    MOST_POLLED = 16384,
};

struct polled {
    uint64_t key, address;
    pid_t pid;
    uint32_t exec_id;
    struct pd_handle call; /* its outermost open call, if the kernel has one */
    int64_t since_ns, wanted_until_ns;
    int64_t covered_ns, due_ns;
    struct fiber seen;
    struct episode *last; /* NULL if it has been added to the timeline */
};

void fiber_polls_finish(struct fiber_polls *polls)
{
    table_each(entry, &polls->by_key)
        free(((struct polled *)entry->value)->last);
    table_finish_freeing(&polls->by_key);
    vec_finish(&polls->young);
}

static void extend(struct episode *episode, int64_t end_ns)
{
    episode->length_ns = episode->weight_ns = episode->length_ns + end_ns - episode->end_ns;
    episode->end_ns = end_ns;
}

static void end_last(struct fiber_polls *polls, struct polled *polled, int64_t end_ns)
{
    if (!polled->last)
        return;
    extend(polled->last, end_ns);
    timeline_add(polls->timeline, polled->key, polled->last);
    free(polled->last);
    polled->last = NULL;
    polled->covered_ns = end_ns;
}

/* NULL if there are too many. */
static struct polled *begin_polling(struct fiber_polls *polls, pid_t pid, uint32_t exec_id,
                                    uint64_t address)
{
    uint64_t key = timeline_key(exec_id, 0, address);
    struct polled *polled = table_get(&polls->by_key, key);
    if (polled || polls->by_key.count >= MOST_POLLED)
        return polled;
    polled = table_get_or_add(&polls->by_key, key, sizeof *polled);
    *polled = (struct polled){key, address, pid, .exec_id = exec_id};
    return polled;
}

/* The fiber has begun a new call, after one that has ended or after none. */
static void start_over(struct fiber_polls *polls, struct polled *polled, int64_t since_ns)
{
    if (polled->last)
        end_last(polls, polled,
                 MAX(polled->last->end_ns, MIN(since_ns, polled->due_ns + FIBER_POLL_NS)));
    polled->since_ns = polled->covered_ns = polled->due_ns = since_ns;
}

void fiber_polls_watch(struct fiber_polls *polls, const struct process *process, uint64_t fiber,
                       int64_t since_ns, int64_t until_ns)
{
    struct polled *polled = begin_polling(polls, process->pid, process->exec_id, fiber);
    if (!polled)
        return;
    if (!polled->since_ns || (since_ns > polled->since_ns && !polled->call.start_ns)) {
        start_over(polls, polled, since_ns);
        polled->due_ns = clock_monotonic_ns();
    }
    polled->wanted_until_ns = MAX(polled->wanted_until_ns, until_ns);
}

static void take_call(struct fiber_polls *polls, struct pd_handle handle)
{
    struct maps *maps = polls->target->maps;
    struct pd_call call;
    if (!slot_read(maps, handle, &call) || !call.fiber || !call.row || call.flags & PD_KEYED)
        return;
    struct polled *polled = begin_polling(polls, (pid_t)call.pid, call.exec_id, call.fiber);
    if (!polled)
        return;
    bool is_in_call = polled->call.start_ns && slot_is_open(maps, polled->call);
    if (!is_in_call)
        start_over(polls, polled, (int64_t)handle.start_ns);
    if (!is_in_call || handle.start_ns < polled->call.start_ns)
        polled->call = handle;
    /* A call inside a long one needs looks as close as any other. */
    polled->since_ns = MAX(polled->since_ns, (int64_t)handle.start_ns);
    polled->due_ns = MIN(polled->due_ns, clock_monotonic_ns());
}

static void find_calls(struct fiber_polls *polls, int64_t now_ns)
{
    struct handles *young = &polls->young;
    slots_take_marked(polls->target->maps, young);
    size_t kept = 0;
    vec_each(handle, young) {
        if (!slot_is_open(polls->target->maps, *handle))
            continue;
        if (now_ns - (int64_t)handle->start_ns < YOUNG_NS)
            young->items[kept++] = *handle;
        else
            take_call(polls, *handle);
    }
    young->count = kept;
}

/* Returns the name of its object, for the caller to free. */
static char *describe_park(struct fiber_polls *polls, const struct process *process,
                           const struct polled *polled, struct episode *park)
{
    struct arena *scratch = arena_create();
    struct stack stack = bare_stack(polls->target, scratch, process->space, park->stack);
    const char *reason = runtime_wait_reason(runtime_of_space(process->space), &stack);
    arena_release(scratch);
    park->reason = reason;
    if (!reason)
        return NULL;
    if (strcmp(reason, REASON_SLEEP) == 0)
        park->waker.name = WAKER_TIMER;
    else if (strcmp(reason, REASON_NETWORK) != 0 && strcmp(reason, REASON_COLLECTOR) != 0)
        readiers_want(polls->readiers, process, park->end_ns);
    struct park_subject subject =
        fibers_of(process)->parked_on(process->anchor_tid, polled->address, &polled->seen, reason);
    park->lock = subject.lock;
    const struct pd_object *object =
        subject.descriptor < 0
            ? NULL
            : present_descriptor(polls->present, process->pid, subject.descriptor);
    return object ? object_name(object) : NULL;
}

/* One that is on a thread gets no stack here: the kernel's episodes tell what it does there. */
static struct episode *episode_now(struct fiber_polls *polls, const struct process *process,
                                   const struct polled *polled, int64_t now_ns)
{
    const struct fiber *fiber = &polled->seen;
    struct episode episode = {.state = WHY_RUNNING, .end_ns = now_ns};
    struct raw_frame frames[FIBER_MAX_FRAMES];
    struct stack_room room;
    if (!fiber->thread) {
        size_t count =
            fiber_unwind(polls->target->unwinder, process, polled->address, fiber, frames);
        episode.stack = addresses_of_frames(frames, count, &room);
    }
    if (episode.stack.count)
        episode.state = fiber->is_ready ? WHY_RUNNABLE : WHY_BLOCKED;
    char *object =
        episode.state == WHY_BLOCKED ? describe_park(polls, process, polled, &episode) : NULL;
    episode.object = object;
    struct episode *copy = episode_copy(&episode);
    free(object);
    return copy;
}

static bool is_unchanged(const struct fiber *before, const struct fiber *now)
{
    if (before->thread || now->thread)
        return before->thread && now->thread;
    return before->switches == now->switches && before->is_ready == now->is_ready &&
           before->saved_pc == now->saved_pc &&
           before->stack_high - before->saved_stack_pointer ==
               now->stack_high - now->saved_stack_pointer;
}

static void look(struct fiber_polls *polls, const struct process *process, struct polled *polled,
                 int64_t now_ns)
{
    struct fiber fiber;
    if (!fiber_read(process, polled->address, &fiber))
        return;
    bool is_late = now_ns > polled->due_ns + LATE_NS;
    if (polled->last && is_unchanged(&polled->seen, &fiber) && !(is_late && fiber.thread)) {
        extend(polled->last, now_ns);
        if (polled->last->lock)
            readiers_want(polls->readiers, process, now_ns);
    } else {
        if (polled->last)
            end_last(polls, polled,
                     (polled->last->end_ns + MIN(now_ns, polled->due_ns + LATE_NS)) / 2);
        polled->seen = fiber;
        polled->last = episode_now(polls, process, polled, now_ns);
        polled->last->length_ns = polled->last->weight_ns =
            is_late ? FIBER_POLL_NS : MAX(now_ns - polled->covered_ns, 0);
    }
    int64_t interval_ns = MAX((now_ns - polled->since_ns) / AGE_OVER_INTERVAL,
                              (int64_t)polls->by_key.count * INTERVAL_NS_A_FIBER - FIBER_POLL_NS);
    polled->due_ns = now_ns + MIN(interval_ns, LONGEST_INTERVAL_NS);
}

static int soonest_first(const void *a, const void *b)
{
    return COMPARE((*(struct polled *const *)a)->due_ns, (*(struct polled *const *)b)->due_ns);
}

void fiber_polls_run(struct fiber_polls *polls)
{
    struct maps *maps = polls->target->maps;
    int64_t now_ns = clock_monotonic_ns();
    find_calls(polls, now_ns);
    now_ns = clock_monotonic_ns();
    VEC(struct polled *) due = {0};
    table_each(entry, &polls->by_key)
        if (((struct polled *)entry->value)->due_ns <= now_ns)
            vec_push(&due, entry->value);
    vec_sort(&due, soonest_first);
    int64_t until_ns = now_ns + RUN_NS;
    vec_each(each, &due) {
        struct polled *polled = *each;
        const struct process *process = processes_get(polls->target, polled->pid);
        if (polled->call.start_ns && !slot_is_open(maps, polled->call))
            polled->call.start_ns = 0;
        bool is_wanted = process && process->exec_id == polled->exec_id && fibers_of(process) &&
                         (polled->call.start_ns || now_ns < polled->wanted_until_ns);
        if (is_wanted && now_ns < until_ns) {
            look(polls, process, polled, now_ns);
            now_ns = clock_monotonic_ns();
        } else if (!is_wanted && now_ns > polled->due_ns + KEPT_AFTER_NS) {
            end_last(polls, polled, polled->due_ns + FIBER_POLL_NS);
            free(table_remove(&polls->by_key, polled->key));
        }
    }
    vec_finish(&due);
}

void fiber_polls_on_readying(struct fiber_polls *polls, const struct pd_readying *record)
{
    struct polled *polled =
        table_get(&polls->by_key, timeline_key(record->exec_id, 0, record->fiber));
    const struct process *process = processes_get(polls->target, (pid_t)record->pid);
    int64_t at_ns = (int64_t)record->at_ns;
    if (!polled || !process || !polled->last || polled->last->state != WHY_BLOCKED ||
        at_ns < polled->last->end_ns)
        return;
    struct episode *park = polled->last;
    struct fiber readier = {0};
    /* The runtime's own fibers have no id. It readies one by itself only for a timer. */
    bool is_known = !record->readier || fiber_read(process, record->readier, &readier);
    if (readier.id > 0) {
        park->waker.pid = process->pid;
        park->waker.tid = (pid_t)record->tid;
        park->waker.fiber = record->readier;
        park->waker.fiber_id = readier.id;
        park->waker.name = threads_name(polls->target, (pid_t)record->tid);
        park->waker.stack = (struct addresses_seen){(const uint64_t *)record->frames,
                                                    MIN(record->frame_count, PD_READIER_FRAMES)};
    } else if (is_known) {
        park->waker.name = WAKER_TIMER;
    }
    end_last(polls, polled, at_ns);
    polled->due_ns = MIN(polled->due_ns, at_ns);
}

bool fiber_polls_last(const struct fiber_polls *polls, uint64_t key, int64_t end_ns,
                      struct episode *episode)
{
    const struct polled *polled = table_get(&polls->by_key, key);
    if (!polled || !polled->last)
        return false;
    *episode = *polled->last;
    extend(episode, MAX(episode->end_ns, MIN(end_ns, polled->due_ns + LATE_NS)));
    return true;
}
