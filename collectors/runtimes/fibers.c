#include "collectors/runtimes/fibers.h"

#include "collectors/proc/task.h"

#include <string.h>

enum {
    MOST_STACK_BYTES = 256 << 10
};

const struct fiber_support *fibers_of(const struct process *process)
{
    return runtime_of_space(process->space)->fibers;
}

bool fiber_read(const struct process *process, uint64_t address, struct fiber *fiber)
{
    const struct fiber_support *fibers = fibers_of(process);
    uint64_t record[FIBER_RECORD_WORDS];
    if (!fibers ||
        task_memory_read(process->anchor_tid, address, record, sizeof record) != sizeof record)
        return false;
    *fiber = fibers->decode(record);
    return true;
}

size_t fiber_unwind(struct unwinder *unwinder, const struct process *process, uint64_t address,
                    const struct fiber *fiber, struct raw_frame frames[FIBER_MAX_FRAMES])
{
    uint64_t stack_pointer = fiber->saved_stack_pointer;
    if (stack_pointer < fiber->stack_low || stack_pointer >= fiber->stack_high)
        return 0;
    size_t size = MIN(fiber->stack_high - stack_pointer, MOST_STACK_BYTES);
    uint8_t *bytes = xrealloc(NULL, size, 1);
    struct stack_copy copy = {
        .bytes = bytes, .size = task_memory_read(process->anchor_tid, stack_pointer, bytes, size)};
    copy.registers[MACHINE_STACK_POINTER] = stack_pointer;
    copy.registers[MACHINE_PC] = fiber->saved_pc;
    struct fiber after;
    size_t count = 0;
    /* One that has parked in the same place again has the same frames. */
    if (fiber_read(process, address, &after) &&
        memcmp(&after, fiber, offsetof(struct fiber, switches)) == 0)
        count = unwind(unwinder, process->space, &copy, frames, FIBER_MAX_FRAMES, NULL);
    free(bytes);
    return count;
}
