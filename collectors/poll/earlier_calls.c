#include "collectors/poll/earlier_calls.h"

#include "base/clock.h"
#include "collectors/attach/liveness.h"
#include "collectors/engine.h"
#include "collectors/poll/births.h"
#include "collectors/poll/cells.h"
#include "collectors/poll/frame_rows.h"
#include "collectors/poll/goroutines.h"
#include "collectors/poll/slots.h"
#include "collectors/poll/stops.h"
#include "collectors/poll/threads.h"
#include "collectors/task.h"
#include "collectors/watcher/frame_owners.h"
#include "collectors/watcher/watcher.h"

#include <bpf/bpf.h>

#include <string.h>

enum {
    MOST_CALLS = 2048,
    MOST_THREADS = 4096,
};

#define LOADING_NS (30 * NS_PER_MS)

void earlier_calls_finish(struct earlier_calls *calls)
{
    vec_each(call, calls)
        whereabouts_clear(&call->whereabouts);
    vec_finish(calls);
}

/* Dropping is in two steps, so that a thread's calls keep their order. */
static void drop(struct earlier_call *call)
{
    whereabouts_clear(&call->whereabouts);
    call->probed = NULL;
}

static void close_gaps(struct earlier_calls *calls)
{
    size_t kept = 0;
    vec_each(call, calls)
        if (call->probed)
            calls->items[kept++] = *call;
    calls->count = kept;
}

static bool thread_has_ended_a_call(const struct engine *engine, const struct earlier_call *call)
{
    return cells_have(engine->program, call->tid, call->probed->id);
}

/* Nothing is kept by goroutine and row, so any probed call puts it in doubt. */
static bool goroutine_has_made_a_call(const struct engine *engine, const struct earlier_call *call)
{
    uint64_t key = pd_stack_key(call->token, call->goroutine);
    struct pd_handle top;
    return SHARED_LOAD(call->probed->figures->untimed) ||
           bpf_map_lookup_elem(engine->program->goroutine_tops_fd, &key, &top) == 0;
}

/* A later call with the same frame looks the same on the stack. But the kernel has seen that one
 * begin, so after a look at the stack it is either open or has ended. */
static void drop_replaced(struct engine *engine, struct earlier_calls *calls)
{
    struct table open = {0};
    struct pd_call call;
    for (struct pd_handle handle = {0}; calls->count && slots_next(engine, &handle);)
        if (slot_read(engine, handle, &call))
            table_put(&open, hash_number(hash_number(call.row, call.token), call.frame), &open);
    vec_each(earlier, calls) {
        if (!earlier->probed)
            continue;
        uint64_t key =
            hash_number(hash_number(earlier->probed->id, earlier->token), earlier->frame);
        if (earlier->goroutine ? goroutine_has_made_a_call(engine, earlier)
                               : table_get(&open, key) || thread_has_ended_a_call(engine, earlier))
            drop(earlier);
    }
    table_finish(&open);
    close_gaps(calls);
}

static bool is_sought(const struct probed *probed, const struct process *process)
{
    return probed && probed->timed && probed->counting && !probed->hidden &&
           !row_is_watched(probed) && probed_is_live_in(probed, process);
}

static enum call_verdict look_at_goroutine(struct lookout *lookout, const struct process *process,
                                           struct earlier_call *call)
{
    struct pd_call as_open = {
        .frame = call->frame,
        .goroutine = call->goroutine,
        .return_address = call->return_address,
        .row = call->probed->id,
        .body = call->body,
        .tid = (uint32_t)call->tid,
    };
    return call_keeps_its_frame(process, &as_open)
               ? lookout_judge(lookout, process, &as_open, &call->whereabouts)
               : CALL_LEFT;
}

static void search_goroutine(struct lookout *lookout, const struct process *process,
                             uint64_t address, struct earlier_calls *calls, uint64_t *last_id)
{
    struct engine *engine = lookout->engine;
    struct goroutine goroutine;
    if (!goroutine_read(process->anchor_tid, address, &goroutine))
        return;
    const struct thread_view *view =
        lookout_view_goroutine(lookout, process, &goroutine, process->anchor_tid);
    pid_t tid = view ? view->tid : process->pid;
    struct raw_frame *frames = xrealloc(NULL, GOROUTINE_MAX_FRAMES, sizeof *frames);
    size_t count = view ? MIN(view->depth, GOROUTINE_MAX_FRAMES)
                        : goroutine_unwind(engine->unwinder, process->space, process->anchor_tid,
                                           address, &goroutine, frames);
    if (view)
        memcpy(frames, view->frames, count * sizeof *frames);
    int depth = 0;
    for (size_t i = count ? count - 1 : 0; i-- > 0 && calls->count < MOST_CALLS;) {
        struct instance function;
        struct probed *probed = frame_function(process->space, &frames[i], i == 0, &function)
                                    ? probed_at(engine, function.image, function.address)
                                    : NULL;
        if (!is_sought(probed, process) || !probed->goroutine)
            continue;
        struct earlier_call call = {
            .id = ++*last_id,
            .probed = probed,
            .pid = process->pid,
            .tid = tid,
            .token = process->token,
            .frame = frames[i].frame - goroutine.stack_high,
            .goroutine = address,
            .return_address = frames[i + 1].pc,
            .body = spots_known_body(&engine->spots, function.image, function.address),
            .depth = depth++,
            .found_ns = clock_monotonic_ns(),
        };
        if (!(probed->stacks_searched && process->stacks_searched) &&
            look_at_goroutine(lookout, process, &call) == CALL_ON_STACK)
            vec_push(calls, call);
        else
            whereabouts_clear(&call.whereabouts);
    }
    free(frames);
}

static void search_goroutines(struct lookout *lookout, const struct process *process,
                              struct earlier_calls *calls, uint64_t *last_id)
{
    struct addresses goroutines = {0};
    if (process->space && process->space->has_managed_runtime)
        goroutines_list(goroutines_list_address(process->space), process->anchor_tid, MOST_THREADS,
                        &goroutines);
    vec_each(address, &goroutines)
        search_goroutine(lookout, process, *address, calls, last_id);
    vec_finish(&goroutines);
}

static void search_thread(struct lookout *lookout, const struct process *process, pid_t tid,
                          struct earlier_calls *calls, uint64_t *last_id)
{
    const struct thread_view *view = lookout_view(lookout, process, tid);
    size_t trusted = 0;
    while (view && trusted < view->depth && (view->complete || !view->frames[trusted].guessed))
        trusted++;
    if (view)
        trusted = MIN(trusted, births_own_frames(lookout->engine, process, view));
    int depth = 0;
    for (size_t turn = 2 * trusted; turn-- > 0 && calls->count < MOST_CALLS;) {
        size_t i = turn / 2;
        struct frame_rows rows =
            rows_of_frame(lookout->engine, process->space, view->frames, view->depth, i);
        struct probed *probed = turn % 2 ? rows.called : rows.running;
        /* Without exits, a later call could not be told from this one. */
        if (!is_sought(probed, process) || probed->goroutine || i + 1 >= view->depth)
            continue;
        depth++;
        if (probed->stacks_searched && process->stacks_searched)
            continue;
        struct earlier_call call = {
            .id = ++*last_id,
            .probed = probed,
            .pid = process->pid,
            .tid = tid,
            .token = process->token,
            .frame = view->frames[i].frame,
            .return_address = view->frames[i + 1].pc,
            .depth = depth - 1,
            .found_ns = clock_monotonic_ns(),
        };
        lookout_share(lookout, process, &call.whereabouts);
        vec_push(calls, call);
    }
}

void earlier_calls_find(struct engine *engine, struct earlier_calls *calls, uint64_t *last_id)
{
    bool new_rows = false;
    vec_each(probed, &engine->probed.all)
        new_rows |= (*probed)->kind == PROBED_FUNCTION && (*probed)->timed && (*probed)->counting &&
                    !(*probed)->hidden && !(*probed)->stacks_searched;
    struct lookout lookout = {.engine = engine};
    size_t searched = 0;
    vec_each(process, &engine->processes.all) {
        struct task_ids tids = {0};
        /* Its libraries must be known first, or its stacks cannot be unwound. */
        if (!new_rows && clock_monotonic_ns() - (*process)->image_since_ns < LOADING_NS)
            continue;
        if (new_rows || (!(*process)->stacks_searched && engine->probed.all.count))
            task_list((*process)->pid, &tids);
        for (size_t i = 0; i < tids.count && searched < MOST_THREADS; i++, searched++)
            search_thread(&lookout, *process, tids.items[i], calls, last_id);
        if (tids.count)
            search_goroutines(&lookout, *process, calls, last_id);
        vec_finish(&tids);
        (*process)->stacks_searched = true;
    }
    lookout_finish(&lookout);
    vec_each(probed, &engine->probed.all)
        (*probed)->stacks_searched = (*probed)->state != ROW_REMOVED && !(*probed)->hidden;
    if (searched)
        drop_replaced(engine, calls);
}

static enum call_verdict look(struct lookout *lookout, struct earlier_call *call)
{
    const struct process *process = processes_get(lookout->engine, call->pid);
    if (!process || process->token != call->token)
        return CALL_LEFT;
    if (call->goroutine)
        return look_at_goroutine(lookout, process, call);
    const struct thread_view *view = lookout_view(lookout, process, call->tid);
    if (!view)
        return CALL_LEFT;
    struct pd_call as_open = {.frame = call->frame, .return_address = call->return_address};
    if (!call_keeps_its_frame(process, &as_open))
        return CALL_LEFT;
    enum call_verdict verdict = judge_call(view, call->frame);
    const struct raw_frame *owner = thread_view_frame(view, call->frame);
    struct frame_rows rows = {0};
    if (owner)
        rows = rows_of_frame(lookout->engine, process->space, view->frames, view->depth,
                             (size_t)(owner - view->frames));
    if (verdict == CALL_ON_STACK && rows.called != call->probed && rows.running != call->probed)
        return CALL_LEFT;
    lookout_share(lookout, process, &call->whereabouts);
    return verdict;
}

static bool is_overdue(const struct engine *engine, const struct earlier_call *call)
{
    int64_t limit_ns = call->probed->rule.stuck_after_ns;
    return limit_ns > 0 && !call->stuck &&
           stops_unstopped_since(engine->stops, call->pid, call->found_ns) >= limit_ns;
}

bool earlier_calls_check(struct engine *engine, struct earlier_calls *calls, bool all)
{
    struct lookout lookout = {.engine = engine};
    bool looked = false;
    vec_each(call, calls) {
        call->confirmed = false;
        const struct process *process = processes_get(engine, call->pid);
        if (process)
            stops_look(engine, process);
        if (!all && !is_overdue(engine, call))
            continue;
        looked = true;
        enum call_verdict verdict = look(&lookout, call);
        call->confirmed = verdict == CALL_ON_STACK;
        if (verdict == CALL_LEFT || verdict == CALL_SUSPENDED)
            drop(call);
    }
    lookout_finish(&lookout);
    if (!looked)
        return false;
    drop_replaced(engine, calls);
    bool newly_stuck = false;
    vec_each(call, calls)
        if (call->confirmed && is_overdue(engine, call))
            call->stuck = newly_stuck = true;
    return newly_stuck;
}

void earlier_calls_drop_stopped(struct engine *engine, struct earlier_calls *calls)
{
    vec_each(call, calls) {
        const struct process *process = processes_get(engine, call->pid);
        bool is_live = !process || probed_is_live_in(call->probed, process);
        if (is_live && row_is_watched(call->probed))
            watcher_adopt(engine, call);
        if (!is_live || !call->probed->counting || row_is_watched(call->probed))
            drop(call);
    }
    close_gaps(calls);
}

void earlier_calls_list(struct engine *engine, const struct earlier_calls *calls,
                        struct arena *arena, struct open_call_list *list)
{
    int64_t now_ns = clock_monotonic_ns();
    vec_each(call, calls) {
        arena_keep(arena, call->whereabouts.arena);
        vec_push(list,
                 (struct open_call){
                     .id = call->id,
                     .row_id = call->probed->id,
                     .function = call->probed->name,
                     .age_ns = now_ns - call->found_ns,
                     .stopped_ns = stops_between(engine->stops, call->pid, call->found_ns, now_ns),
                     .before_attach = true,
                     .stuck = call->stuck,
                     .pid = call->pid,
                     .tid = call->tid,
                     .depth = call->depth,
                     .thread = arena_strdup(arena, threads_name(engine, call->tid)),
                     .state = call->whereabouts.state,
                     .stack = call->whereabouts.stack,
                 });
    }
}
