#include "collectors/arch/transfers.h"

#include "collectors/arch/x86/isa_private.h"

static register_set changes_of(const struct instruction *instruction)
{
    if (instruction_is_call(instruction))
        return (register_set) ~(MACHINE_CALLEE_SAVED | 1U << MACHINE_STACK_POINTER);
    return (register_set)isa_dwarf_registers(instruction->writes);
}

static void set_sum(struct transfer *transfer, int8_t target, int8_t source, int64_t addend)
{
    if (target == NO_REGISTER || source == NO_REGISTER)
        return;
    transfer->target = x86_dwarf_number(target);
    transfer->source = x86_dwarf_number(source);
    transfer->addend = (int32_t)addend;
}

static void find_sum(struct transfer *transfer, const struct instruction *instruction)
{
    int8_t target = instruction->destination;
    int32_t growth = 0;
    if (isa_stack_growth(instruction, &growth) && growth)
        set_sum(transfer, RSP, RSP, -(int64_t)growth);
    else if (instruction->width != MACHINE_WORD)
        return;
    else if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV)
        set_sum(transfer, target, instruction->source, 0);
    else if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA && instruction->index == NO_REGISTER)
        set_sum(transfer, target, instruction->base, instruction->displacement);
    else if (instruction->mnemonic == ZYDIS_MNEMONIC_ADD && instruction->has_immediate)
        set_sum(transfer, target, target, instruction->immediate);
    else if (instruction->mnemonic == ZYDIS_MNEMONIC_SUB && instruction->has_immediate)
        set_sum(transfer, target, target, -(int64_t)instruction->immediate);
}

static void find_access(struct transfer *transfer, const struct instruction *instruction)
{
    if (!(instruction->traits & (TRAIT_LOADS | TRAIT_STORES)) || instruction->base == NO_REGISTER ||
        instruction->index != NO_REGISTER)
        return;
    transfer->base = x86_dwarf_number(instruction->base);
    transfer->displacement = instruction->displacement;
    transfer->bytes = instruction->memory_bytes;
    transfer->loads = instruction->traits & TRAIT_LOADS;
    transfer->stores = instruction->traits & TRAIT_STORES;
    if (instruction->mnemonic != ZYDIS_MNEMONIC_MOV)
        return;
    transfer->stores_constant = instruction->has_immediate;
    transfer->constant = instruction->immediate;
    if (transfer->bytes == MACHINE_WORD)
        transfer->word =
            x86_dwarf_number(transfer->loads ? instruction->destination : instruction->source);
}

struct transfer transfer_of(const struct instruction *instruction)
{
    struct transfer transfer = {changes_of(instruction), .target = NO_REGISTER, .base = NO_REGISTER,
                                .word = NO_REGISTER};
    find_sum(&transfer, instruction);
    find_access(&transfer, instruction);
    return transfer;
}
