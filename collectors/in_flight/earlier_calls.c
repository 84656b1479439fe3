#include "collectors/in_flight/earlier_calls.h"

#include "base/clock.h"
#include "collectors/calls/frame_rows.h"
#include "collectors/maps/cells.h"
#include "collectors/maps/lookups.h"
#include "collectors/maps/slots.h"
#include "collectors/proc/task.h"
#include "collectors/rows/bodies.h"
#include "collectors/runtimes/fibers.h"
#include "collectors/target/births.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"

#include <string.h>

enum {
    MOST_CALLS = 2048,
    MOST_THREADS = 4096,
};

#define LOADING_NS (30 * NS_PER_MS)

void earlier_calls_finish(struct earlier_calls *calls)
{
    vec_each(call, &calls->all)
        last_stack_clear(&call->last_stack);
    vec_finish(&calls->all);
    table_finish(&calls->searched_rows);
}

/* Dropping is in two steps, so that a thread's calls keep their order. */
static void drop(struct earlier_call *call)
{
    last_stack_clear(&call->last_stack);
    call->row = NULL;
}

static void close_gaps(struct earlier_calls *calls)
{
    size_t kept = 0;
    vec_each(call, &calls->all)
        if (call->row)
            calls->all.items[kept++] = *call;
    calls->all.count = kept;
}

static bool thread_has_ended_a_call(const struct earlier_calls *calls,
                                    const struct earlier_call *call)
{
    return cells_have(calls->maps, call->tid, call->row->id);
}

/* Nothing is kept by fiber and row, so any probed call puts it in doubt. */
static bool fiber_has_made_a_call(const struct earlier_calls *calls,
                                  const struct earlier_call *call)
{
    uint64_t key = pd_stack_key(call->exec_id, call->fiber);

    return SHARED_LOAD(call->row->figures->untimed) || maps_knows_fiber(calls->maps, key);
}

/* A later call with the same frame looks the same on the stack. But the kernel has seen that one
 * begin, so after a look at the stack it is either open or has ended. */
static void drop_replaced(struct earlier_calls *calls)
{
    struct table open = {0};
    struct pd_call call;
    for (struct pd_handle handle = {0}; calls->all.count && slots_next(calls->maps, &handle);)
        if (slot_read(calls->maps, handle, &call))
            table_put(&open, hash_number(hash_number(call.row, call.exec_id), call.frame), &open);
    vec_each(earlier, &calls->all) {
        if (!earlier->row)
            continue;
        uint64_t key = hash_number(hash_number(earlier->row->id, earlier->exec_id), earlier->frame);
        if (earlier->fiber ? fiber_has_made_a_call(calls, earlier)
                           : table_get(&open, key) || thread_has_ended_a_call(calls, earlier))
            drop(earlier);
    }
    table_finish(&open);
    close_gaps(calls);
}

/* A filter cannot judge a call whose entry was not seen. */
static bool is_sought(const struct live_row *row, const struct process *process)
{
    return row && row->timed && row->counting && !row->hidden && !row_is_watched(row) &&
           !row->rule.where && row_is_live_in(row, process);
}

static enum call_verdict look_at_fiber(struct stack_checker *checker, const struct process *process,
                                       struct earlier_call *call)
{
    struct pd_call as_open = {
        .frame = call->frame,
        .fiber = call->fiber,
        .return_address = call->return_address,
        .row = call->row->id,
        .body = call->body,
        .tid = (uint32_t)call->tid,
    };
    return call_keeps_its_frame(process, &as_open)
               ? stack_checker_judge(checker, process, &as_open, &call->last_stack)
               : CALL_LEFT;
}

static void search_fiber(struct stack_checker *checker, const struct process *process,
                         uint64_t address, struct earlier_calls *calls, uint64_t *last_id)
{
    struct fiber fiber;
    if (!fiber_read(process, address, &fiber))
        return;
    const struct thread_view *view =
        stack_checker_view_fiber(checker, process, &fiber, process->anchor_tid);
    pid_t tid = view ? view->tid : process->pid;
    struct raw_frame *frames = xrealloc(NULL, FIBER_MAX_FRAMES, sizeof *frames);
    size_t count = view ? MIN(view->depth, FIBER_MAX_FRAMES)
                        : fiber_unwind(calls->target->unwinder, process, address, &fiber, frames);
    if (view)
        memcpy(frames, view->frames, count * sizeof *frames);
    int depth = 0;
    for (size_t i = count ? count - 1 : 0; i-- > 0 && calls->all.count < MOST_CALLS;) {
        struct instance function;
        struct live_row *row =
            frame_function(process->space, &frames[i], i == 0, &function)
                ? live_rows_at(calls->live_rows, function.image, function.address)
                : NULL;
        if (!is_sought(row, process) || !row->on_fiber)
            continue;
        struct earlier_call call = {
            .id = ++*last_id,
            .row = row,
            .pid = process->pid,
            .tid = tid,
            .exec_id = process->exec_id,
            .frame = frames[i].frame - fiber.stack_high,
            .fiber = address,
            .return_address = frames[i + 1].pc,
            .body = body_find(calls->live_rows, function.image, function.address),
            .depth = depth++,
            .found_ns = clock_monotonic_ns(),
        };
        if (!(table_get(&calls->searched_rows, row->id) && process->stacks_searched) &&
            look_at_fiber(checker, process, &call) == CALL_ON_STACK)
            vec_push(&calls->all, call);
        else
            last_stack_clear(&call.last_stack);
    }
    free(frames);
}

static void search_fibers(struct stack_checker *checker, const struct process *process,
                          struct earlier_calls *calls, uint64_t *last_id)
{
    struct addresses fibers = {0};
    const struct fiber_support *support = fibers_of(process);
    if (support)
        support->list(support->find_list(process->space), process->anchor_tid, MOST_THREADS,
                      &fibers);
    vec_each(address, &fibers)
        search_fiber(checker, process, *address, calls, last_id);
    vec_finish(&fibers);
}

static void search_thread(struct stack_checker *checker, const struct process *process, pid_t tid,
                          struct earlier_calls *calls, uint64_t *last_id)
{
    const struct thread_view *view = stack_checker_view(checker, process, tid);
    size_t trusted = 0;
    while (view && trusted < view->depth && (view->complete || !view->frames[trusted].guessed))
        trusted++;
    if (view)
        trusted = MIN(trusted, births_own_frames(calls->target, process, view));
    int depth = 0;
    for (size_t turn = 2 * trusted; turn-- > 0 && calls->all.count < MOST_CALLS;) {
        size_t i = turn / 2;
        struct frame_rows rows =
            rows_of_frame(calls->live_rows, process->space, view->frames, view->depth, i);
        struct live_row *row = turn % 2 ? rows.called : rows.running;
        /* Without exits, a later call could not be told from this one. */
        if (!is_sought(row, process) || row->on_fiber || i + 1 >= view->depth)
            continue;
        depth++;
        if (table_get(&calls->searched_rows, row->id) && process->stacks_searched)
            continue;
        struct earlier_call call = {
            .id = ++*last_id,
            .row = row,
            .pid = process->pid,
            .tid = tid,
            .exec_id = process->exec_id,
            .frame = view->frames[i].frame,
            .return_address = view->frames[i + 1].pc,
            .depth = depth - 1,
            .found_ns = clock_monotonic_ns(),
        };
        stack_checker_share(checker, process, &call.last_stack);
        vec_push(&calls->all, call);
    }
}

void earlier_calls_find(struct earlier_calls *calls, uint64_t *last_id)
{
    bool new_rows = false;
    vec_each(row, &calls->live_rows->all)
        new_rows |= (*row)->kind == ROW_FUNCTION && (*row)->timed && (*row)->counting &&
                    !(*row)->hidden && !table_get(&calls->searched_rows, (*row)->id);
    struct stack_checker checker = {.live_rows = calls->live_rows};
    size_t searched = 0;
    vec_each(process, &calls->target->processes.all) {
        struct task_ids tids = {0};
        /* Its libraries must be known first, or its stacks cannot be unwound. */
        if (!new_rows && clock_monotonic_ns() - (*process)->image_since_ns < LOADING_NS)
            continue;
        if (new_rows || (!(*process)->stacks_searched && calls->live_rows->all.count))
            task_list((*process)->pid, &tids);
        for (size_t i = 0; i < tids.count && searched < MOST_THREADS; i++, searched++)
            search_thread(&checker, *process, tids.items[i], calls, last_id);
        if (tids.count)
            search_fibers(&checker, *process, calls, last_id);
        vec_finish(&tids);
        (*process)->stacks_searched = true;
    }
    stack_checker_finish(&checker);
    vec_each(row, &calls->live_rows->all)
        if ((*row)->state != ROW_REMOVED && !(*row)->hidden)
            table_put(&calls->searched_rows, (*row)->id, *row);
        else
            table_remove(&calls->searched_rows, (*row)->id);
    if (searched)
        drop_replaced(calls);
    SHARED_STORE(calls->maps->control->has_earlier_calls, calls->all.count > 0);
    vec_each(call, &calls->all)
        explainer_watch_fiber(calls->explainer, call->pid, call->fiber, call->found_ns,
                              2 * NS_PER_S);
}

static enum call_verdict look(struct earlier_calls *calls, struct stack_checker *checker,
                              struct earlier_call *call)
{
    const struct process *process = processes_get(calls->target, call->pid);
    if (!process || process->exec_id != call->exec_id)
        return CALL_LEFT;
    if (call->fiber)
        return look_at_fiber(checker, process, call);
    const struct thread_view *view = stack_checker_view(checker, process, call->tid);
    if (!view)
        return CALL_LEFT;
    struct pd_call as_open = {.frame = call->frame, .return_address = call->return_address};
    if (!call_keeps_its_frame(process, &as_open))
        return CALL_LEFT;
    enum call_verdict verdict = judge_call(view, call->frame);
    const struct raw_frame *owner = thread_view_frame(view, call->frame);
    struct frame_rows rows = {0};
    if (owner)
        rows = rows_of_frame(calls->live_rows, process->space, view->frames, view->depth,
                             (size_t)(owner - view->frames));
    if (verdict == CALL_ON_STACK && rows.called != call->row && rows.running != call->row)
        return CALL_LEFT;
    stack_checker_share(checker, process, &call->last_stack);
    return verdict;
}

static bool is_overdue(const struct earlier_calls *calls, const struct earlier_call *call)
{
    int64_t limit_ns = call->row->rule.stuck_after_ns;
    return limit_ns > 0 && !call->stuck &&
           stops_unstopped_since(calls->target->stops, call->pid, call->found_ns) >= limit_ns;
}

bool earlier_calls_check(struct earlier_calls *calls, bool all)
{
    struct stack_checker checker = {.live_rows = calls->live_rows};
    bool looked = false;
    vec_each(call, &calls->all) {
        call->confirmed = false;
        const struct process *process = processes_get(calls->target, call->pid);
        if (process)
            stops_look(calls->target, process);
        if (!all && !is_overdue(calls, call))
            continue;
        looked = true;
        enum call_verdict verdict = look(calls, &checker, call);
        call->confirmed = verdict == CALL_ON_STACK;
        if (verdict == CALL_LEFT || verdict == CALL_SUSPENDED)
            drop(call);
    }
    stack_checker_finish(&checker);
    if (!looked)
        return false;
    drop_replaced(calls);
    bool newly_stuck = false;
    vec_each(call, &calls->all)
        if (call->confirmed && is_overdue(calls, call))
            call->stuck = newly_stuck = true;
    return newly_stuck;
}

void earlier_calls_drop_stopped(struct earlier_calls *calls)
{
    vec_each(call, &calls->all) {
        const struct process *process = processes_get(calls->target, call->pid);
        bool is_live = !process || row_is_live_in(call->row, process);
        if (is_live && row_is_watched(call->row))
            watcher_adopt(calls->watcher, call);
        if (!is_live || !call->row->counting || call->row->rule.where || row_is_watched(call->row))
            drop(call);
    }
    close_gaps(calls);
}

void earlier_calls_list(const struct earlier_calls *calls, struct arena *arena,
                        struct open_call_list *list)
{
    int64_t now_ns = clock_monotonic_ns();
    vec_each(call, &calls->all) {
        arena_keep(arena, call->last_stack.arena);
        const struct explained_call explained = {
            .row = call->row,
            .pid = call->pid,
            .tid = call->tid,
            .exec_id = call->exec_id,
            .fiber = call->fiber,
            .start_ns = call->found_ns,
            .end_ns = now_ns,
        };
        vec_push(list, (struct open_call){
                           .id = call->id,
                           .row_id = call->row->id,
                           .function = call->row->name,
                           .age_ns = now_ns - call->found_ns,
                           .stopped_ns = stops_between(calls->target->stops, call->pid,
                                                       call->found_ns, now_ns),
                           .before_attach = true,
                           .stuck = call->stuck,
                           .pid = call->pid,
                           .tid = call->tid,
                           .depth = call->depth,
                           .thread = arena_strdup(arena, threads_name(calls->target, call->tid)),
                           .state = call->last_stack.state,
                           .stack = call->last_stack.stack,
                           .why = explain_open(calls->explainer, explained, NULL, arena),
                       });
    }
}
