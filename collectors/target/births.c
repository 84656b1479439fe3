#include "collectors/target/births.h"

#include "collectors/maps/lookups.h"

size_t births_own_frames(struct target *target, const struct process *process,
                         const struct thread_view *view)
{
    if (!process->is_forked || view->tid != process->pid)
        return view->depth;
    struct pd_birth birth;
    if (!maps_read_birth(target->maps, process->exec_id, &birth))
        return 0;
    /* From the outside in: all that is inside a new frame is new. */
    for (size_t count = view->depth ? view->depth - 1 : 0; count > 0; count--) {
        const struct raw_frame *frame = &view->frames[count - 1];
        if (!frame->frame)
            continue;
        uint64_t word = (frame->frame - birth.stack_address) / sizeof *birth.stack;
        if (frame->frame < birth.stack_pointer ||
            (word < COUNT_OF(birth.stack) && !pd_is_trampoline(birth.stack[word]) &&
             birth.stack[word] != frame[1].pc))
            return count;
    }
    return 0;
}
