#include "collectors/poll/goroutines.h"

#include "base/memory.h"
#include "collectors/task.h"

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

void goroutines_list(const struct space *space, pid_t tid, size_t most, struct addresses *addresses)
{
    const struct module *program = &space->modules[0];
    uint64_t variable = 0;
    struct {
        uint64_t items, count;
    } all;
    if (!space->module_count || !image_variable(program->image, "runtime.allgs", &variable) ||
        task_memory_read(tid, variable + program->bias, &all, sizeof all) != sizeof all)
        return;
    size_t count = MIN(all.count, most);
    uint64_t *items = xcalloc(count, sizeof *items);
    count = task_memory_read(tid, all.items, items, count * sizeof *items) / sizeof *items;
    for (size_t i = 0; i < count; i++)
        vec_push(addresses, items[i]);
    free(items);
}

bool goroutine_read(pid_t tid, uint64_t address, struct goroutine *goroutine)
{
    uint64_t words[G_SCHED_PC + 1];
    if (task_memory_read(tid, address, words, sizeof words) != sizeof words)
        return false;
    *goroutine = (struct goroutine){words[G_STACK_LOW], words[G_STACK_HIGH], words[G_SCHED_SP],
                                    words[G_SCHED_PC], words[G_MACHINE]};
    return true;
}

size_t goroutine_unwind(struct unwinder *unwinder, const struct space *space, pid_t tid,
                        uint64_t address, const struct goroutine *goroutine,
                        struct raw_frame frames[GOROUTINE_MAX_FRAMES])
{
    uint64_t stack_pointer = goroutine->saved_stack_pointer;
    if (stack_pointer < goroutine->stack_low || stack_pointer >= goroutine->stack_high)
        return 0;
    size_t size = MIN(goroutine->stack_high - stack_pointer, MOST_STACK_BYTES);
    uint8_t *bytes = xrealloc(NULL, size, 1);
    struct stack_copy copy = {.bytes = bytes,
                              .size = task_memory_read(tid, stack_pointer, bytes, size)};
    copy.registers[MACHINE_STACK_POINTER] = stack_pointer;
    copy.registers[MACHINE_PC] = goroutine->saved_pc;
    struct goroutine after;
    size_t count = 0;
    if (goroutine_read(tid, address, &after) && memcmp(&after, goroutine, sizeof after) == 0)
        count = unwind(unwinder, space, &copy, frames, GOROUTINE_MAX_FRAMES, NULL);
    free(bytes);
    return count;
}

bool goroutine_has_ended(const struct stack *stack)
{
    const char *innermost = stack->count ? stack->items[0]->function : NULL;
    return innermost && strcmp(innermost, "runtime.goexit1") == 0;
}
