#include "collectors/maps/stack_copies.h"

#include "base/memory.h"
#include "bpf/shared.h"

struct stack_copy stack_copy_of(const uint64_t *pt_regs, const void *stack, size_t size)
{
    struct stack_copy copy = {0};
    machine_from_pt_regs(pt_regs, copy.registers);
    size_t skipped = MIN(copy.registers[MACHINE_STACK_POINTER] % PD_STACK_BLOCK, size);
    copy.bytes = (const uint8_t *)stack + skipped;
    copy.size = size - skipped;
    return copy;
}
