#include "collectors/poll/whereabouts.h"

#include "collectors/engine.h"
#include "collectors/poll/sightings.h"
#include "collectors/poll/slots.h"
#include "collectors/task.h"

#include <string.h>

enum {
    MOST_THREADS_SEARCHED = 64,
    RETURNING_BYTES = 64, /* how far past a return address its probe can be */
};

void whereabouts_clear(struct whereabouts *whereabouts)
{
    arena_release(whereabouts->arena);
    *whereabouts = (struct whereabouts){0};
}

void lookout_finish(struct lookout *lookout)
{
    whereabouts_clear(&lookout->seen);
    vec_finish(&lookout->stacks);
    lookout->tid = lookout->surveyed_pid = 0;
}

struct open_frames {
    struct engine *engine;
    uint32_t token;
};

static uint64_t hidden_return_address(const void *context, uint64_t frame)
{
    const struct open_frames *frames = context;
    struct pd_call call;
    bool found = slot_read_at_frame(frames->engine, frames->token, frame, &call);
    return found && call.flags & PD_TRAMPOLINE ? call.return_address : 0;
}

const struct thread_view *lookout_view(struct lookout *lookout, const struct process *process,
                                       pid_t tid)
{
    if (lookout->tid != tid) {
        whereabouts_clear(&lookout->seen);
        lookout->tid = tid;
        const struct open_frames frames = {lookout->engine, process->token};
        const struct revealer revealer = {hidden_return_address, &frames};
        lookout->found =
            process->space && inspect_thread(lookout->engine->inspector, process->space,
                                             process->pid, tid, &revealer, &lookout->view);
    }
    return lookout->found ? &lookout->view : NULL;
}

const struct thread_view *lookout_view_copy(struct lookout *lookout, const struct process *process,
                                            pid_t tid, const struct stack_copy *copy)
{
    const struct open_frames frames = {lookout->engine, process->token};
    const struct revealer revealer = {hidden_return_address, &frames};
    inspect_copy(lookout->engine->inspector, process->space, tid, copy, &revealer, &lookout->view);
    return &lookout->view;
}

struct whereabouts whereabouts_of(struct engine *engine, const struct process *process,
                                  const char *state, const struct raw_frame *frames, size_t count)
{
    struct arena *arena = arena_create();
    count = MIN(count, UNWIND_MAX_FRAMES);
    return (struct whereabouts){arena, sighting_stack(engine, arena, process->space, frames, count),
                                state};
}

void lookout_share(struct lookout *lookout, const struct process *process,
                   struct whereabouts *whereabouts)
{
    const struct thread_view *view = &lookout->view;
    if (lookout->found && !lookout->seen.arena)
        lookout->seen =
            whereabouts_of(lookout->engine, process, view->state, view->frames, view->frame_count);
    whereabouts_clear(whereabouts);
    *whereabouts = lookout->seen;
    arena_retain(whereabouts->arena);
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
    struct goroutine before = {0};
    struct goroutine after = {0};
    if (call->goroutine && !goroutine_read(tid, call->goroutine, &before))
        return true;
    if (holds_return_address(tid, call->frame + before.stack_high, call))
        return true;
    if (call->goroutine)
        return !goroutine_read(tid, call->goroutine, &after) ||
               after.stack_high != before.stack_high;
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

/* One call through a pointer can reach several functions, so the right return address in the right
 * place may belong to another function by now. */
enum call_verdict judge_owner(struct engine *engine, const struct space *space,
                              const struct pd_call *call, const struct raw_frame *owner,
                              bool innermost)
{
    struct instance function;
    if (!owner || !frame_function(space, owner, innermost, &function))
        return CALL_UNSURE;
    uint32_t body = spots_known_body(&engine->spots, function.image, function.address);
    if (body == call->body || spots_can_jump(engine, call->body, body))
        return CALL_ON_STACK;
    const struct symbol *symbol = image_symbol_at(function.image, function.address);
    if (symbol && symbol->flags & SYMBOL_FRAGMENT) {
        const char *name =
            unwinder_describe(engine->unwinder, space, owner->pc, !innermost)->function;
        bool is_own = name && strcmp(name, probed_get(engine, call->row)->name) == 0;
        return is_own ? CALL_ON_STACK : CALL_UNSURE;
    }
    return symbol && !image_in_plt(function.image, function.address) ? CALL_LEFT : CALL_UNSURE;
}

static enum call_verdict judge_frames(struct engine *engine, const struct process *process,
                                      const struct pd_call *call, uint64_t address,
                                      const struct raw_frame *frames, size_t count)
{
    if (count && frames[0].stack_pointer > address)
        return CALL_LEFT;
    for (size_t i = 0; i < count && !frames[i].guessed; i++) {
        if (frames[i].frame == address)
            return judge_owner(engine, process->space, call, &frames[i], i == 0);
        if (frames[i].frame > address)
            return CALL_LEFT;
    }
    return CALL_UNSURE;
}

static enum call_verdict judge_parked_goroutine(struct engine *engine,
                                                const struct process *process,
                                                const struct pd_call *call,
                                                const struct goroutine *goroutine,
                                                struct whereabouts *whereabouts)
{
    struct raw_frame *frames = xcalloc(GOROUTINE_MAX_FRAMES, sizeof *frames);
    size_t count = goroutine_unwind(engine->unwinder, process->space, process->anchor_tid,
                                    call->goroutine, goroutine, frames);
    whereabouts_clear(whereabouts);
    *whereabouts = whereabouts_of(engine, process, "sleeping", frames, count);
    enum call_verdict verdict = CALL_ON_STACK;
    if (goroutine_has_ended(&whereabouts->stack))
        verdict = CALL_LEFT;
    else if (probed_get(engine, call->row)->kind != PROBED_SPAN)
        verdict =
            judge_frames(engine, process, call, goroutine->stack_high + call->frame, frames, count);
    free(frames);
    return verdict;
}

static bool runs_on(const struct thread_view *view, const struct goroutine *goroutine)
{
    return view && view->has_stack && view->stack_pointer >= goroutine->stack_low &&
           view->stack_pointer < goroutine->stack_high;
}

/* The thread whose stack, as far as it is in use, overlaps a range; 0 if there is none. */
static pid_t find_host(struct lookout *lookout, const struct process *process, uint64_t low,
                       uint64_t high)
{
    struct task_ids tids = {0};
    if (lookout->surveyed_pid != process->pid) {
        lookout->surveyed_pid = process->pid;
        lookout->stacks.count = 0;
        task_list(process->pid, &tids);
    }
    for (size_t i = 0; i < MIN(tids.count, MOST_THREADS_SEARCHED); i++) {
        const struct thread_view *view = lookout_view(lookout, process, tids.items[i]);
        if (view && view->has_stack)
            vec_push(&lookout->stacks,
                     (struct stack_in_use){view->tid, view->stack_pointer,
                                           view->frames[view->depth - 1].stack_pointer});
    }
    vec_finish(&tids);
    vec_each(stack, &lookout->stacks)
        if (high > stack->low && low <= stack->high)
            return stack->tid;
    return 0;
}

const struct thread_view *lookout_view_goroutine(struct lookout *lookout,
                                                 const struct process *process,
                                                 const struct goroutine *goroutine,
                                                 pid_t likely_tid)
{
    if (!goroutine->machine)
        return NULL;
    const struct thread_view *view = lookout_view(lookout, process, likely_tid);
    if (runs_on(view, goroutine))
        return view;
    pid_t host = find_host(lookout, process, goroutine->stack_low, goroutine->stack_high);
    view = host ? lookout_view(lookout, process, host) : NULL;
    return runs_on(view, goroutine) ? view : NULL;
}

static enum call_verdict judge_goroutine(struct lookout *lookout, const struct process *process,
                                         const struct pd_call *call,
                                         struct whereabouts *whereabouts)
{
    struct goroutine goroutine;
    if (!goroutine_read(process->anchor_tid, call->goroutine, &goroutine))
        return CALL_UNSURE;
    const struct thread_view *view =
        lookout_view_goroutine(lookout, process, &goroutine, (pid_t)call->tid);
    if (!view) {
        /* If it is not parked, its thread is on another stack, in C code perhaps. */
        enum call_verdict verdict =
            judge_parked_goroutine(lookout->engine, process, call, &goroutine, whereabouts);
        return verdict == CALL_LEFT && goroutine.machine ? CALL_UNSURE : verdict;
    }
    /* The stack may have moved, and gone to another goroutine, since it was read. */
    struct goroutine after = {0};
    goroutine_read(process->anchor_tid, call->goroutine, &after);
    if (after.stack_high != goroutine.stack_high)
        return CALL_UNSURE;
    lookout_share(lookout, process, whereabouts);
    return judge_frames(lookout->engine, process, call, goroutine.stack_high + call->frame,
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

static enum call_verdict judge_on_thread(struct lookout *lookout, const struct process *process,
                                         const struct pd_call *call, pid_t tid)
{
    const struct thread_view *view = lookout_view(lookout, process, tid);
    enum call_verdict verdict = view ? judge_call(view, call->frame) : CALL_SUSPENDED;
    if (verdict == CALL_ON_STACK && !holds_trampoline(tid, call)) {
        const struct raw_frame *owner = thread_view_frame(view, call->frame);
        return judge_owner(lookout->engine, process->space, call, owner, owner == view->frames);
    }
    /* A thread can wait long for a CPU between a return and the caller's probe. */
    if (verdict == CALL_LEFT && view->frames[0].pc - call->return_address <= RETURNING_BYTES &&
        probed_get(lookout->engine, call->row)->callers_wanted)
        return CALL_UNSURE;
    return verdict;
}

enum call_verdict lookout_judge(struct lookout *lookout, const struct process *process,
                                const struct pd_call *call, struct whereabouts *whereabouts)
{
    if (!process->space)
        return CALL_UNSURE;
    if (call->goroutine)
        return judge_goroutine(lookout, process, call, whereabouts);
    enum call_verdict verdict = judge_on_thread(lookout, process, call, (pid_t)call->tid);
    /* A coroutine may have been resumed by another thread. */
    pid_t host =
        verdict == CALL_SUSPENDED ? find_host(lookout, process, call->frame, call->frame + 1) : 0;
    if (host)
        verdict = judge_on_thread(lookout, process, call, host);
    lookout_share(lookout, process, whereabouts);
    if (verdict == CALL_SUSPENDED) {
        whereabouts_clear(whereabouts);
        whereabouts->state = "suspended";
    }
    return verdict;
}

enum call_verdict lookout_judge_span(struct lookout *lookout, const struct process *process,
                                     const struct pd_call *span, struct whereabouts *whereabouts)
{
    /* With a key, the thread that began it has gone on to other work. */
    if (!process || !process->space || span->flags & PD_KEYED)
        return CALL_ON_STACK;
    const struct thread_view *view = lookout_view(lookout, process, (pid_t)span->tid);
    struct goroutine goroutine;
    if (span->goroutine && !goroutine_read(process->anchor_tid, span->goroutine, &goroutine))
        return CALL_UNSURE;
    if (!span->goroutine || runs_on(view, &goroutine)) {
        lookout_share(lookout, process, whereabouts);
        return CALL_ON_STACK;
    }
    /* The runtime frees a stack that had grown when its goroutine ends. */
    if (!goroutine.stack_high)
        return CALL_LEFT;
    return judge_parked_goroutine(lookout->engine, process, span, &goroutine, whereabouts);
}
