#include "collectors/calls/stack_checker.h"

#include "collectors/calls/record_decode.h"
#include "collectors/calls/verdicts.h"
#include "collectors/maps/lookups.h"
#include "collectors/maps/slots.h"
#include "collectors/proc/task.h"
#include "collectors/rows/bodies.h"
#include "collectors/rows/copies.h"
#include "collectors/runtimes/fibers.h"

#include <string.h>

enum {
    MOST_THREADS_SEARCHED = 64,
    RETURNING_BYTES = 64, /* how far past a return address its probe can be */
};

void last_stack_clear(struct last_stack *last_stack)
{
    arena_release(last_stack->arena);
    *last_stack = (struct last_stack){0};
}

void stack_checker_finish(struct stack_checker *checker)
{
    last_stack_clear(&checker->seen);
    vec_finish(&checker->stacks);
    checker->tid = checker->surveyed_pid = 0;
}

struct open_frames {
    struct live_rows *live_rows;
    uint32_t exec_id;
};

static uint64_t hidden_return_address(const void *context, uint64_t frame)
{
    const struct open_frames *frames = context;
    struct pd_call call;
    bool found = slot_read_at_frame(frames->live_rows->maps, frames->exec_id, frame, &call);
    return found && call.flags & PD_TRAMPOLINE ? call.return_address : 0;
}

const struct thread_view *stack_checker_view(struct stack_checker *checker,
                                             const struct process *process, pid_t tid)
{
    if (checker->tid != tid) {
        last_stack_clear(&checker->seen);
        checker->tid = tid;
        const struct open_frames frames = {checker->live_rows, process->exec_id};
        const struct trampoline_lookup trampoline_lookup = {hidden_return_address, &frames};
        checker->found =
            process->space && inspect_thread(checker->live_rows->target->inspector, process->space,
                                             process->pid, tid, &trampoline_lookup, &checker->view);
    }
    return checker->found ? &checker->view : NULL;
}

const struct thread_view *stack_checker_view_copy(struct stack_checker *checker,
                                                  const struct process *process, pid_t tid,
                                                  const struct stack_copy *copy)
{
    const struct open_frames frames = {checker->live_rows, process->exec_id};
    const struct trampoline_lookup trampoline_lookup = {hidden_return_address, &frames};
    inspect_copy(checker->live_rows->target->inspector, process->space, tid, copy,
                 &trampoline_lookup, &checker->view);
    return &checker->view;
}

struct last_stack last_stack_of(struct live_rows *live_rows, const struct process *process,
                                const char *state, const struct raw_frame *frames, size_t count)
{
    struct arena *arena = arena_create();
    count = MIN(count, UNWIND_MAX_FRAMES);
    return (struct last_stack){
        arena, stack_of_frames(live_rows, arena, process->space, frames, count), state};
}

void stack_checker_share(struct stack_checker *checker, const struct process *process,
                         struct last_stack *last_stack)
{
    const struct thread_view *view = &checker->view;
    if (checker->found && !checker->seen.arena)
        checker->seen = last_stack_of(checker->live_rows, process, view->state, view->frames,
                                      view->frame_count);
    last_stack_clear(last_stack);
    *last_stack = checker->seen;
    arena_retain(last_stack->arena);
}

static bool holds_return_address(pid_t tid, uint64_t address, const struct pd_call *call)
{
    uint64_t word = 0;
    return task_memory_read(tid, address, &word, sizeof word) == sizeof word &&
           (word == call->return_address || pd_is_trampoline(word) ||
            pd_is_trampoline(call->return_address) || !call->return_address);
}

bool call_keeps_its_frame(const struct process *process, const struct pd_call *call)
{
    pid_t tid = process->anchor_tid;
    struct fiber before = {0};
    struct fiber after = {0};
    if (call->fiber && !fiber_read(process, call->fiber, &before))
        return true;
    if (holds_return_address(tid, call->frame + before.stack_high, call))
        return true;
    if (call->fiber)
        return !fiber_read(process, call->fiber, &after) || after.stack_high != before.stack_high;
    /* A failed read means something only if reading works at all. */
    char byte = 0;
    const struct space *space = process->space;
    return !space || !space->module_count ||
           !task_memory_read(tid, space->modules[0].start, &byte, 1);
}

bool frame_function(const struct space *space, const struct raw_frame *frame, bool innermost,
                    struct instance *function)
{
    uint64_t pc = frame->pc - !innermost;
    const struct module *module = space_module_at(space, pc);
    uint64_t end = 0;
    if (!module || !image_bounds_at(module->image, pc - module->bias, &function->address, &end))
        return false;
    function->image = module->image;
    return true;
}

/* An inlined copy's frame is its host's, and outlasts it. An exit site may lie a little past the
 * copy's code, but no call does. */
static enum call_verdict judge_copy(struct live_rows *live_rows, const struct space *space,
                                    const struct live_copy *copy, const struct raw_frame *owner,
                                    bool innermost, uint32_t body)
{
    const struct module *module = space_module_at(space, owner->pc - !innermost);
    if ((module->image == copy->image && copy_holds(copy, owner->pc - !innermost - module->bias)) ||
        maps_can_jump(live_rows->maps, copy->group_body, body))
        return CALL_ON_STACK;
    return innermost ? CALL_UNSURE : CALL_LEFT;
}

/* One call through a pointer can reach several functions, so the right return address in the right
 * place may belong to another function by now. */
enum call_verdict judge_owner(struct live_rows *live_rows, const struct space *space,
                              const struct pd_call *call, const struct raw_frame *owner,
                              bool innermost)
{
    struct instance function;
    if (!owner || !frame_function(space, owner, innermost, &function))
        return CALL_UNSURE;
    uint32_t body = body_find(live_rows, function.image, function.address);
    const struct live_copy *copy = copy_of_body(live_rows->target, call->body);
    if (copy)
        return judge_copy(live_rows, space, copy, owner, innermost, body);
    if (body == call->body || maps_can_jump(live_rows->maps, call->body, body))
        return CALL_ON_STACK;
    const struct symbol *symbol = image_symbol_at(function.image, function.address);
    if (symbol && symbol->flags & SYMBOL_FRAGMENT) {
        const char *name =
            unwinder_describe(live_rows->target->unwinder, space, owner->pc, !innermost)->function;
        bool is_own = name && strcmp(name, live_rows_get(live_rows, call->row)->name) == 0;
        return is_own ? CALL_ON_STACK : CALL_UNSURE;
    }
    return symbol && !image_in_plt(function.image, function.address) ? CALL_LEFT : CALL_UNSURE;
}

static enum call_verdict judge_frames(struct live_rows *live_rows, const struct process *process,
                                      const struct pd_call *call, uint64_t address,
                                      const struct raw_frame *frames, size_t count)
{
    size_t index = 0;
    enum call_verdict verdict = verdict_of_frames(frames, count, address, &index);
    return verdict == CALL_ON_STACK
               ? judge_owner(live_rows, process->space, call, &frames[index], index == 0)
               : verdict;
}

static enum call_verdict judge_parked_fiber(struct live_rows *live_rows,
                                            const struct process *process,
                                            const struct pd_call *call, const struct fiber *fiber,
                                            struct last_stack *last_stack)
{
    struct raw_frame *frames = xcalloc(FIBER_MAX_FRAMES, sizeof *frames);
    size_t count = fiber_unwind(live_rows->target->unwinder, process, call->fiber, fiber, frames);
    last_stack_clear(last_stack);
    *last_stack = last_stack_of(live_rows, process, "sleeping", frames, count);
    enum call_verdict verdict = CALL_ON_STACK;
    if (fibers_of(process)->has_ended(&last_stack->stack))
        verdict = CALL_LEFT;
    else if (live_rows_get(live_rows, call->row)->kind != ROW_SPAN)
        verdict =
            judge_frames(live_rows, process, call, fiber->stack_high + call->frame, frames, count);
    free(frames);
    return verdict;
}

static bool runs_on(const struct thread_view *view, const struct fiber *fiber)
{
    return view && view->has_stack && view->stack_pointer >= fiber->stack_low &&
           view->stack_pointer < fiber->stack_high;
}

/* The thread whose stack, as far as it is in use, overlaps a range; 0 if there is none. */
static pid_t find_host(struct stack_checker *checker, const struct process *process, uint64_t low,
                       uint64_t high)
{
    struct task_ids tids = {0};
    if (checker->surveyed_pid != process->pid) {
        checker->surveyed_pid = process->pid;
        checker->stacks.count = 0;
        task_list(process->pid, &tids);
    }
    for (size_t i = 0; i < MIN(tids.count, MOST_THREADS_SEARCHED); i++) {
        const struct thread_view *view = stack_checker_view(checker, process, tids.items[i]);
        if (view && view->has_stack)
            vec_push(&checker->stacks,
                     (struct stack_in_use){view->tid, view->stack_pointer,
                                           view->frames[view->depth - 1].stack_pointer});
    }
    vec_finish(&tids);
    vec_each(stack, &checker->stacks)
        if (high > stack->low && low <= stack->high)
            return stack->tid;
    return 0;
}

const struct thread_view *stack_checker_view_fiber(struct stack_checker *checker,
                                                   const struct process *process,
                                                   const struct fiber *fiber, pid_t likely_tid)
{
    if (!fiber->thread)
        return NULL;
    const struct thread_view *view = stack_checker_view(checker, process, likely_tid);
    if (runs_on(view, fiber))
        return view;
    pid_t host = find_host(checker, process, fiber->stack_low, fiber->stack_high);
    view = host ? stack_checker_view(checker, process, host) : NULL;
    return runs_on(view, fiber) ? view : NULL;
}

static enum call_verdict judge_fiber(struct stack_checker *checker, const struct process *process,
                                     const struct pd_call *call, struct last_stack *last_stack)
{
    struct fiber fiber;
    if (!fiber_read(process, call->fiber, &fiber))
        return CALL_UNSURE;
    const struct thread_view *view =
        stack_checker_view_fiber(checker, process, &fiber, (pid_t)call->tid);
    if (!view) {
        /* If it is not parked, its thread is on another stack, in C code perhaps. */
        enum call_verdict verdict =
            judge_parked_fiber(checker->live_rows, process, call, &fiber, last_stack);
        return verdict == CALL_LEFT && fiber.thread ? CALL_UNSURE : verdict;
    }
    /* The stack may have moved, and gone to another fiber, since it was read. */
    struct fiber after = {0};
    fiber_read(process, call->fiber, &after);
    if (after.stack_high != fiber.stack_high)
        return CALL_UNSURE;
    stack_checker_share(checker, process, last_stack);
    return judge_frames(checker->live_rows, process, call, fiber.stack_high + call->frame,
                        view->frames, view->depth);
}

/* Then the frame is still the call's, wherever it has jumped to. */
static bool holds_trampoline(pid_t tid, const struct pd_call *call)
{
    uint64_t word = 0;
    return call->flags & PD_TRAMPOLINE &&
           task_memory_read(tid, call->frame, &word, sizeof word) == sizeof word &&
           pd_is_trampoline(word);
}

static enum call_verdict judge_on_thread(struct stack_checker *checker,
                                         const struct process *process, const struct pd_call *call,
                                         pid_t tid)
{
    const struct thread_view *view = stack_checker_view(checker, process, tid);
    enum call_verdict verdict = view ? judge_call(view, call->frame) : CALL_SUSPENDED;
    if (verdict == CALL_ON_STACK && !holds_trampoline(tid, call)) {
        const struct raw_frame *owner = thread_view_frame(view, call->frame);
        return judge_owner(checker->live_rows, process->space, call, owner, owner == view->frames);
    }
    /* A thread can wait long for a CPU between a return and the caller's probe. */
    if (verdict == CALL_LEFT && view->frames[0].pc - call->return_address <= RETURNING_BYTES &&
        live_rows_get(checker->live_rows, call->row)->callers_wanted)
        return CALL_UNSURE;
    return verdict;
}

enum call_verdict stack_checker_judge(struct stack_checker *checker, const struct process *process,
                                      const struct pd_call *call, struct last_stack *last_stack)
{
    if (!process->space)
        return CALL_UNSURE;
    if (call->fiber)
        return judge_fiber(checker, process, call, last_stack);
    enum call_verdict verdict = judge_on_thread(checker, process, call, (pid_t)call->tid);
    /* A coroutine may have been resumed by another thread. */
    pid_t host =
        verdict == CALL_SUSPENDED ? find_host(checker, process, call->frame, call->frame + 1) : 0;
    if (host)
        verdict = judge_on_thread(checker, process, call, host);
    stack_checker_share(checker, process, last_stack);
    if (verdict == CALL_SUSPENDED) {
        last_stack_clear(last_stack);
        last_stack->state = "suspended";
    }
    return verdict;
}

enum call_verdict stack_checker_judge_span(struct stack_checker *checker,
                                           const struct process *process,
                                           const struct pd_call *span,
                                           struct last_stack *last_stack)
{
    /* With a key, the thread that began it has gone on to other work. */
    if (!process || !process->space || span->flags & PD_KEYED)
        return CALL_ON_STACK;
    const struct thread_view *view = stack_checker_view(checker, process, (pid_t)span->tid);
    struct fiber fiber;
    if (span->fiber && !fiber_read(process, span->fiber, &fiber))
        return CALL_UNSURE;
    if (!span->fiber || runs_on(view, &fiber)) {
        stack_checker_share(checker, process, last_stack);
        return CALL_ON_STACK;
    }
    /* The runtime frees a stack that had grown when its fiber ends. */
    if (!fiber.stack_high)
        return CALL_LEFT;
    return judge_parked_fiber(checker->live_rows, process, span, &fiber, last_stack);
}
