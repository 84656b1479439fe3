#include "collectors/arch/operands.h"

#include "base/memory.h"

/* The words of struct pt_regs. */
enum {
    R15,
    R14,
    R13,
    R12,
    RBP,
    RBX,
    R11,
    R10,
    R9,
    R8,
    RAX,
    RCX,
    RDX,
    RSI,
    RDI,
    RIP = 16,
    RSP = 19,
};

static const uint8_t by_dwarf_number[MACHINE_REGISTERS] = {
    RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP,
};

static struct pd_operand in_register(uint8_t word)
{
    return (struct pd_operand){
        .base = word, .size = 8, .flags = PD_OPERAND_KNOWN | PD_OPERAND_BASE};
}

struct pd_operand operand_of_argument(int index, bool go, int32_t frame_offset)
{
    static const uint8_t system_v[] = {RDI, RSI, RDX, RCX, R8, R9};
    static const uint8_t go_abi[] = {RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11};
    if (go)
        return index < (int)COUNT_OF(go_abi) ? in_register(go_abi[index]) : (struct pd_operand){0};
    int on_stack = index - (int)COUNT_OF(system_v);
    if (on_stack < 0)
        return in_register(system_v[index]);
    struct pd_operand operand = in_register(RSP);
    operand.flags |= PD_OPERAND_MEMORY;
    operand.displacement = frame_offset + 8 * (on_stack + 1);
    return operand;
}

struct pd_operand operand_of_result(int word, bool go)
{
    if (go)
        return operand_of_argument(word, true, 0);
    return word < 2 ? in_register(word ? RDX : RAX) : (struct pd_operand){0};
}

struct pd_operand operand_of_register(int dwarf_number)
{
    return in_register(by_dwarf_number[dwarf_number]);
}

struct pd_operand operand_of_usdt(const struct usdt_operand *operand)
{
    if (!operand->decoded)
        return (struct pd_operand){0};
    struct pd_operand result = {
        .displacement = operand->displacement,
        .scale = operand->scale,
        .shift = operand->shift,
        .size = operand->size,
        .flags = PD_OPERAND_KNOWN | (operand->in_memory ? PD_OPERAND_MEMORY : 0) |
                 (operand->is_signed ? PD_OPERAND_SIGNED : 0),
    };
    if (operand->base != USDT_NO_REGISTER) {
        result.base = by_dwarf_number[operand->base];
        result.flags |= PD_OPERAND_BASE;
    }
    if (operand->index != USDT_NO_REGISTER) {
        result.index = by_dwarf_number[operand->index];
        result.flags |= PD_OPERAND_INDEX;
    }
    return result;
}
