#include "collectors/recorded/stacked_calls.h"

#include "base/clock.h"
#include "collectors/proc/task.h"
#include "collectors/recorded/cells.h"

#define NAMING_NS (10 * NS_PER_S)
#define NOTING_NS (200 * NS_PER_MS)

enum {
    MOST_FRAMES = 1 << 16
};

static void note_thread(struct stacked_calls *calls, struct source *source,
                        const struct thread_view *view)
{
    for (size_t i = view->depth ? view->depth - 1 : 0; i-- > 0 && calls->all.count < MOST_FRAMES;) {
        const struct raw_frame *frame = &view->frames[i];
        if (!frame->frame || space_module_at(view->space, frame->pc))
            continue;
        vec_push(&calls->all,
                 (struct stacked_call){
                     .source = source,
                     .function = unwinder_describe(view->unwinder, view->space, frame->pc, i > 0),
                     .tid = view->tid,
                     .frame = frame->frame,
                     .return_address = view->frames[i + 1].pc,
                     .found_ns = clock_monotonic_ns(),
                 });
    }
}

void stacked_calls_note(struct stacked_calls *calls, struct source *source)
{
    const struct process *process = source_process(calls->sources, source);
    struct stack_checker checker = {.live_rows = calls->sources->live_rows};
    struct task_ids tids = {0};
    if (process)
        task_list(process->pid, &tids);
    int64_t until_ns = 0;
    size_t unread = tids.count;
    for (size_t i = 0; i < tids.count && (!i || clock_monotonic_ns() < until_ns); i++) {
        const struct thread_view *view = stack_checker_view(&checker, process, tids.items[i]);
        unread -= !view || view->has_stack;
        if (view)
            note_thread(calls, source, view);
        /* The first look may load what the others then use. */
        until_ns = i ? until_ns : clock_monotonic_ns() + NOTING_NS;
    }
    if (unread)
        journal_note(
            &calls->sources->target->journal,
            "some stacks of process %d could not be read as probes went in. The calls that were "
            "under way there are not seen, nor methods that are inlined into their loops",
            source->pid);
    vec_finish(&tids);
    stack_checker_finish(&checker);
}

/* Overloads share a name, and the frame may be of one that is not probed. */
static struct agent_row *overload_of(const struct sources *sources, const struct stacked_call *call,
                                     struct agent_row *first)
{
    uint32_t token =
        generated_frame_token(unwinder_generated(sources->target->unwinder), call->function);
    if (!first || !token)
        return first;
    for (size_t i = first->index - 1; i < sources->rows.count; i++) {
        struct agent_row *row = sources->rows.items[i];
        if (row->live.kind == ROW_FUNCTION && !row->live.hidden &&
            strcmp(row->live.frame_name, first->live.frame_name) == 0 &&
            sources->runtime->has_code(call->source->owner, row->live.id, token))
            return row;
    }
    return NULL;
}

/* The frame's row, if that began to count after the frame was seen. */
static struct agent_row *row_named(const struct stacked_calls *calls,
                                   const struct stacked_call *call, struct table *by_name)
{
    for (size_t i = by_name->count ? 0 : calls->sources->rows.count; i-- > 0;) {
        struct agent_row *row = calls->sources->rows.items[i];
        if (row->live.kind == ROW_FUNCTION && !row->live.hidden)
            table_put(by_name, hash_text(0, row->live.frame_name), row);
    }
    struct agent_row *row = overload_of(calls->sources, call,
                                        table_get(by_name, hash_text(0, call->function->function)));
    return row && source_row(call->source, row->index) && row->live.since_ns >= call->found_ns
               ? row
               : NULL;
}

/* A later call with the same frame looks the same on the stack. But the agent has seen that one
 * begin, so it is either open or has ended. */
static bool is_under_way(const struct stacked_call *call, const struct scanned_calls *open)
{
    uint64_t word = 0;
    if (call->row->live.state != ROW_LIVE ||
        task_memory_read(call->tid, call->frame, &word, sizeof word) != sizeof word ||
        word != call->return_address || cells_have_call(call->source, call->tid, call->row))
        return false;
    vec_each(other, open)
        if (other->row->live.id == call->row->live.id && other->run_start_ns &&
            source_tid(other->source, other->call.tid) == call->tid)
            return false;
    return true;
}

static bool is_on_stack(const struct stacked_calls *calls, struct stack_checker *checker,
                        const struct stacked_call *call)
{
    const struct process *process = source_process(calls->sources, call->source);
    const struct thread_view *view =
        process ? stack_checker_view(checker, process, call->tid) : NULL;
    if (!view || !view->has_stack)
        return view;
    const struct raw_frame *frame = thread_view_frame(view, call->frame);
    const char *name =
        frame ? unwinder_describe(view->unwinder, view->space, frame->pc, frame > view->frames)
                    ->function
              : NULL;
    return frame && (!name || strcmp(name, call->row->live.frame_name) == 0);
}

/* An async function has two frames of one name as it starts, and a frame may have been seen twice.
 */
static bool is_repeat(const struct stacked_calls *calls, size_t kept,
                      const struct stacked_call *call)
{
    for (size_t i = 0; i < kept; i++) {
        const struct stacked_call *other = &calls->all.items[i];
        if (other->row == call->row && other->tid == call->tid &&
            (other->frame == call->frame || call->row->is_task))
            return true;
    }
    return false;
}

/* Many threads are in the same few functions, so each is told of once. */
static void tell_of_old_code(const struct sources *sources, const struct stacked_call *call,
                             struct table *told)
{
    const struct generated_frames *frames = unwinder_generated(sources->target->unwinder);
    uint32_t token = generated_frame_token(frames, call->function);
    uint64_t key = hash_text(hash_number(call->source->exec_id, token), call->function->function);
    if (!token || generated_frame_is_unoptimized(frames, call->function) || table_get(told, key))
        return;
    table_put(told, key, told);
    sources->runtime->note_old_code(sources, call->source->owner, call->function, token,
                                    call->found_ns);
}

void stacked_calls_review(struct stacked_calls *calls, const struct scanned_calls *open)
{
    struct target *target = calls->sources->target;
    struct stack_checker checker = {.live_rows = calls->sources->live_rows};
    struct table by_name = {0}, told = {0};
    size_t kept = 0;
    vec_each(call, &calls->all) {
        bool is_new = !call->row;
        call->function =
            generated_frame_again(unwinder_generated(target->unwinder), call->function);
        if (is_new && call->function->function) {
            call->row = row_named(calls, call, &by_name);
            tell_of_old_code(calls->sources, call, &told);
        }
        bool stays = call->row ? !(is_new && is_repeat(calls, kept, call)) &&
                                     is_on_stack(calls, &checker, call) && is_under_way(call, open)
                               : !call->function->function &&
                                     clock_monotonic_ns() - call->found_ns < NAMING_NS;
        if (stays)
            calls->all.items[kept++] = *call;
    }
    calls->all.count = kept;
    table_finish(&by_name);
    table_finish(&told);
    stack_checker_finish(&checker);
}

void stacked_calls_forget(struct stacked_calls *calls, const struct source *source)
{
    size_t kept = 0;
    vec_each(call, &calls->all)
        if (call->source != source)
            calls->all.items[kept++] = *call;
    calls->all.count = kept;
}
