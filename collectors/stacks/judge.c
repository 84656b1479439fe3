/*
 * A return address stays in memory long after longjmp or an exception has left its call. Only a
 * walk from the thread's registers proves that a call is under way. One that is not on that walk
 * was left or belongs to a waiting coroutine, and its own chain of callers tells which: that of a
 * left call runs into the stack in use, and a coroutine's comes to an end by itself.
 */
#include "collectors/stacks/inspect.h"

#include "collectors/stacks/walk.h"

enum {
    SMALLEST_STACK_BYTES = 1024, /* no coroutine's stack fits into a smaller frame */
};

const struct raw_frame *thread_view_frame(const struct thread_view *view, uint64_t frame)
{
    for (size_t i = 0; frame != 0 && i < view->depth; i++) {
        if (view->frames[i].frame == frame)
            return &view->frames[i];
    }
    return NULL;
}

/* The innermost live frame that has `address` among its variables or as its return slot. */
static const struct raw_frame *frame_around(const struct thread_view *view, uint64_t address)
{
    for (size_t i = 0; i < view->depth; i++) {
        if (address >= view->frames[i].stack_pointer && address <= view->frames[i].frame)
            return &view->frames[i];
    }
    return NULL;
}

static bool is_sure_up_to(const struct thread_view *view, const struct raw_frame *last)
{
    for (const struct raw_frame *frame = view->frames; frame <= last; frame++) {
        if (frame->guessed)
            return false;
    }
    return true;
}

static bool on_own_stack(const struct thread_view *view, uint64_t address)
{
    return address >= view->stack_low && address < view->stack_high;
}

/* Whether a chain of callers that began in `host`, or in no live frame, has come at `address` to
 * memory that the thread has since used for other frames. */
static bool runs_into_thread(const struct thread_view *view, const struct raw_frame *host,
                             uint64_t address)
{
    if (host)
        return address >= host->frame || address < host->stack_pointer;
    if (on_own_stack(view, address))
        return true;
    const struct raw_frame *live = frame_around(view, address);
    /* A live frame above may hide the call, if the walk to it skipped frames by guessing. */
    return live && is_sure_up_to(view, live);
}

static enum call_verdict follow_callers(const struct thread_view *view,
                                        const struct raw_frame *host, uint64_t slot)
{
    struct memory_window window;
    memory_window_reset(&window, view->tid);
    struct stack_memory memory = {.live = &window};
    struct walk walk = {.unwinder = view->unwinder,
                        .space = view->space,
                        .memory = &memory,
                        .at_return_address = true,
                        .started = true};
    uint64_t word;
    if (!stack_memory_read(&memory, slot, &word))
        return CALL_UNSURE;
    registers_set(&walk.registers, MACHINE_PC, word);
    registers_set(&walk.registers, MACHINE_STACK_POINTER, slot + MACHINE_WORD);
    /* If the caller has a frame pointer then the callee is likely to, and saved it here. */
    if (stack_memory_read(&memory, slot - MACHINE_WORD, &word))
        registers_set(&walk.registers, MACHINE_FRAME_POINTER, word);

    struct raw_frame frame;
    for (size_t steps = 0; steps < INSPECT_MAX_DEPTH && walk_next(&walk, &frame); steps++) {
        /* A signal frame leads straight to the stack that was interrupted. */
        if (runs_into_thread(view, host, frame.stack_pointer))
            return CALL_LEFT;
        /* A step counts only if it found a return address. */
        uint64_t pc = walk.registers.values[MACHINE_PC];
        if (frame.guessed || (walk.state == WALK_GOING && !space_module_at(view->space, pc)))
            break;
        if (frame.frame != 0 && runs_into_thread(view, host, frame.frame))
            return CALL_LEFT;
    }
    return walk_is_complete(&walk) ? CALL_SUSPENDED : CALL_UNSURE;
}

enum call_verdict judge_call(const struct thread_view *view, uint64_t frame)
{
    if (!view->has_stack)
        return CALL_UNSURE;
    const struct raw_frame *match = thread_view_frame(view, frame);
    if (match)
        return view->complete || is_sure_up_to(view, match) ? CALL_ON_STACK : CALL_UNSURE;

    const struct raw_frame *host = frame_around(view, frame);
    if (host) {
        if (!view->complete || !is_sure_up_to(view, host))
            return CALL_UNSURE;
        if (host->frame - host->stack_pointer < SMALLEST_STACK_BYTES)
            return CALL_LEFT;
        return follow_callers(view, host, frame);
    }
    if (on_own_stack(view, frame))
        return CALL_LEFT;
    enum call_verdict verdict = follow_callers(view, NULL, frame);
    /* The part of the stack that the walk did not reach may hold the call. */
    if (!view->complete && verdict == CALL_SUSPENDED)
        return CALL_UNSURE;
    /* The thread's whole stack is accounted for, so the call is on another. */
    if (view->stack_high != 0 && verdict == CALL_UNSURE)
        return CALL_SUSPENDED;
    return verdict;
}
