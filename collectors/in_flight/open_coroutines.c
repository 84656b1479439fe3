#include "collectors/in_flight/open_coroutines.h"

#include "collectors/maps/slots.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/why/coroutine_parts.h"

/* False if the object is gone or has been overwritten, after a drop that no probe saw. */
static bool is_as_it_was_left(const struct process *process, const struct coroutine *coroutine,
                              const struct pd_coroutine *call)
{
    uint16_t state = 0;
    uint64_t function = call->resume_function;
    if (coroutine->compiler != COROUTINE_RUSTC)
        task_memory_read(process->anchor_tid, call->object, &function, sizeof function);
    return task_memory_read(process->anchor_tid, call->object + coroutine->frame.state_offset,
                            &state, coroutine->frame.state_bytes) == coroutine->frame.state_bytes &&
           state == call->state && function == call->resume_function;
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
    if (!is_as_it_was_left(process, row->coroutine, &call->coroutine))
        return slot_read(maps, handle, &later) &&
                       later.coroutine.resumptions == call->coroutine.resumptions
                   ? CALL_LEFT
                   : CALL_UNSURE;
    last_stack_clear(last_stack);
    struct arena *arena = arena_create();
    *last_stack = (struct last_stack){
        arena, coroutine_await_stack(arena, row, call->coroutine.state), "suspended"};
    return CALL_ON_STACK;
}
