#include "collectors/runtimes/go/goroutines.h"

#include "base/memory.h"
#include "collectors/proc/task.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Words of struct g. */
    G_STACK_LOW = 0,
    G_STACK_HIGH = 1,
    G_MACHINE = 6,
    G_SCHED_SP = 7,
    G_SCHED_PC = 8,

    MOST_STACK_BYTES = 256 << 10,
};

uint64_t fibers_list_address(const struct space *space)
{
    uint64_t variable = 0;
    if (!space->module_count ||
        !image_variable(space->modules[0].image, "runtime.allgs", &variable))
        return 0;
    return variable + space->modules[0].bias;
}

void fibers_list(uint64_t list_address, pid_t tid, size_t most, struct addresses *addresses)
{
    struct {
        uint64_t items, count;
    } all;
    if (!list_address || task_memory_read(tid, list_address, &all, sizeof all) != sizeof all)
        return;
    size_t count = MIN(all.count, most);
    uint64_t *items = xcalloc(count, sizeof *items);
    count = task_memory_read(tid, all.items, items, count * sizeof *items) / sizeof *items;
    for (size_t i = 0; i < count; i++)
        vec_push(addresses, items[i]);
    free(items);
}

struct fiber fiber_decode(const uint64_t *words)
{
    return (struct fiber){words[G_STACK_LOW], words[G_STACK_HIGH], words[G_SCHED_SP],
                          words[G_SCHED_PC], words[G_MACHINE]};
}

bool fiber_read(pid_t tid, uint64_t address, struct fiber *fiber)
{
    uint64_t words[G_SCHED_PC + 1];
    if (task_memory_read(tid, address, words, sizeof words) != sizeof words)
        return false;
    *fiber = fiber_decode(words);
    return true;
}

size_t fiber_unwind(struct unwinder *unwinder, const struct space *space, pid_t tid,
                    uint64_t address, const struct fiber *fiber,
                    struct raw_frame frames[FIBER_MAX_FRAMES])
{
    uint64_t stack_pointer = fiber->saved_stack_pointer;
    if (stack_pointer < fiber->stack_low || stack_pointer >= fiber->stack_high)
        return 0;
    size_t size = MIN(fiber->stack_high - stack_pointer, MOST_STACK_BYTES);
    uint8_t *bytes = xrealloc(NULL, size, 1);
    struct stack_copy copy = {.bytes = bytes,
                              .size = task_memory_read(tid, stack_pointer, bytes, size)};
    copy.registers[MACHINE_STACK_POINTER] = stack_pointer;
    copy.registers[MACHINE_PC] = fiber->saved_pc;
    struct fiber after;
    size_t count = 0;
    if (fiber_read(tid, address, &after) && memcmp(&after, fiber, sizeof after) == 0)
        count = unwind(unwinder, space, &copy, frames, FIBER_MAX_FRAMES, NULL);
    free(bytes);
    return count;
}

bool fiber_has_ended(const struct stack *stack)
{
    const char *innermost = stack->count ? stack->items[0]->function : NULL;
    return innermost && strcmp(innermost, "runtime.goexit1") == 0;
}
