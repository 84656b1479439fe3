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

uint64_t goroutines_list_address(const struct space *space)
{
    uint64_t variable = 0;
    if (!space->module_count ||
        !image_variable(space->modules[0].image, "runtime.allgs", &variable))
        return 0;
    return variable + space->modules[0].bias;
}

void goroutines_list(uint64_t list_address, pid_t tid, size_t most, struct addresses *addresses)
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

struct goroutine goroutine_decode(const uint64_t *words)
{
    return (struct goroutine){words[G_STACK_LOW], words[G_STACK_HIGH], words[G_SCHED_SP],
                              words[G_SCHED_PC], words[G_MACHINE]};
}

bool goroutine_read(pid_t tid, uint64_t address, struct goroutine *goroutine)
{
    uint64_t words[G_SCHED_PC + 1];
    if (task_memory_read(tid, address, words, sizeof words) != sizeof words)
        return false;
    *goroutine = goroutine_decode(words);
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
