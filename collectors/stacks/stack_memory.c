#include "collectors/stacks/stack_memory.h"

#include "collectors/proc/task.h"
#include "collectors/symbols/space.h"

#include <string.h>

void memory_window_reset(struct memory_window *window, pid_t tid)
{
    window->tid = tid;
    window->address = 0;
    window->size = 0;
}

static bool read_word(const uint8_t *bytes, size_t size, uint64_t offset, uint64_t *word)
{
    if (size < sizeof(*word) || offset > size - sizeof(*word))
        return false;
    memcpy(word, bytes + offset, sizeof(*word));
    return true;
}

bool stack_memory_read(struct stack_memory *memory, uint64_t address, uint64_t *word)
{
    if (read_word(memory->bytes, memory->size, address - memory->address, word))
        return true;
    struct memory_window *window = memory->live;
    if (!window)
        return false;
    memory->left_copy = true;
    if (read_word(window->bytes, window->size, address - window->address, word))
        return true;
    /* A frame's saved registers lie a little below its return address, which is read first. */
    window->address = address & ~UINT64_C(0x3ff);
    window->size =
        task_memory_read(window->tid, window->address, window->bytes, sizeof(window->bytes));
    return read_word(window->bytes, window->size, address - window->address, word);
}
