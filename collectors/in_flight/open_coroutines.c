#include "collectors/in_flight/open_coroutines.h"

#include "collectors/maps/slots.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/why/coroutine_parts.h"

enum {
    RUST_PANICKED = 2 /* a state */
};

/* False if the object is gone or has been overwritten, after a drop that no probe saw. */
static bool is_as_it_was_left(const struct process *process, const struct live_row *row,
                              const struct pd_call *call)
{
    /* The instances of a generic function share a row, and each has its own layout. */
    const struct pd_action began = {.reach = call->reach};
    const struct pd_coroutine *coroutine = &call->coroutine;
    uint8_t state = 0;
    uint64_t function = coroutine->resume_function;
    if (row->coroutine->compiler != COROUTINE_RUSTC)
        task_memory_read(process->anchor_tid, coroutine->object, &function, sizeof function);
    return task_memory_read(process->anchor_tid, coroutine->object + began.coroutine.state_offset,
                            &state, sizeof state) &&
           state == (uint8_t)coroutine->state && function == coroutine->resume_function;
}

enum call_verdict open_coroutine_judge(struct stack_checker *checker, const struct process *process,
                                       struct pd_handle handle, struct pd_call *call,
                                       struct last_stack *last_stack)
{
    struct maps *maps = checker->live_rows->maps;
    struct pd_call later;
    if (!process || !process->space || !slot_read(maps, handle, call))
        return CALL_UNSURE;
    if (call->coroutine.is_running) {
        if (stack_checker_view(checker, process, (pid_t)call->tid))
            stack_checker_share(checker, process, last_stack);
        return CALL_ON_STACK;
    }
    const struct live_row *row = live_rows_get(checker->live_rows, call->row);
    if (row->coroutine->compiler == COROUTINE_RUSTC && call->coroutine.state == RUST_PANICKED)
        return CALL_LEFT;
    if (!is_as_it_was_left(process, row, call))
        return slot_read(maps, handle, &later) &&
                       later.coroutine.resumptions == call->coroutine.resumptions
                   ? CALL_LEFT
                   : CALL_UNSURE;
    last_stack_clear(last_stack);
    struct arena *arena = arena_create();
    *last_stack = (struct last_stack){
        arena, coroutine_await_stack(arena, row, call->coroutine.state), "suspended"};
    return row->hides_drops ? CALL_SUSPENDED : CALL_ON_STACK;
}
