#include "collectors/stacks/frameless.h"

#include "base/memory.h"
#include "collectors/arch/isa.h"
#include "collectors/proc/task.h"

enum {
    WINDOW_BYTES = 1024,
    MOST_INSTRUCTIONS = 200, /* a longer method has a frame pointer */
    MOST_FRAME_BYTES = 1 << 16,
};

struct window {
    uint64_t address;
    size_t size;
    uint8_t bytes[WINDOW_BYTES];
};

static const uint8_t *window_bytes(void *context, uint64_t address, size_t *available)
{
    const struct window *window = context;
    uint64_t offset = address - window->address;
    *available = offset < window->size ? window->size - offset : 0;
    return *available ? window->bytes + offset : NULL;
}

/* Whether the return address is on top of the stack when this instruction is reached. */
static bool is_at_edge(const struct instruction *instruction, int32_t growth, int32_t last_growth)
{
    if (isa_uses_frame_pointer(instruction))
        return growth > 0; /* it is pushed first of all */
    bool is_jump = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_INDIRECT_JUMP;
    return instruction->flow == FLOW_RETURN ||
           (is_jump && (last_growth < 0 || isa_fixed_slot(instruction)));
}

/* The bytes between the stack pointer and the return address; negative if that cannot be told. */
static int64_t frame_bytes(struct window *window)
{
    static const struct code_operations operations = {.bytes = window_bytes};
    const struct code code = {&operations, .context = window};
    uint64_t address = window->address;
    int64_t bytes = 0;
    int32_t growth = 0, last_growth = 0;
    struct instruction instruction;
    for (int i = 0; i < MOST_INSTRUCTIONS && isa_decode(&code, address, &instruction); i++) {
        if (!isa_stack_growth(&instruction, &growth))
            break;
        if (is_at_edge(&instruction, growth, last_growth))
            return bytes;
        if (isa_uses_frame_pointer(&instruction) || instruction.flow == FLOW_STOP ||
            instruction.flow == FLOW_INDIRECT_JUMP)
            break;
        bytes -= growth;
        last_growth = growth;
        address = instruction.flow == FLOW_JUMP ? instruction.target : address + instruction.length;
    }
    return -1;
}

const struct frame_rule *frameless_rule_find(struct arena *arena, pid_t pid, uint64_t pc)
{
    static const struct frame_place return_address = {.number = MACHINE_PC,
                                                      .offset = -MACHINE_WORD};
    struct window window = {.address = pc};
    window.size = task_memory_read(pid, pc, window.bytes, sizeof window.bytes);
    int64_t bytes = frame_bytes(&window);
    if (bytes < 0 || bytes > MOST_FRAME_BYTES)
        return frame_rule_frame_pointer();
    struct frame_rule rule = {
        .guessed = true,
        .cfa = {.number = MACHINE_STACK_POINTER, .offset = (int32_t)bytes + MACHINE_WORD},
        .saved_count = 1,
        .saved = &return_address,
    };
    return arena_copy(arena, &rule, 1, sizeof rule);
}
