/* What the isa_*.c files share. Registers go by their numbers in the instruction encoding. */
#pragma once

#include "base/memory.h"
#include "collectors/arch/isa.h"

#include <Zydis/Zydis.h>

enum x86_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R14 = 14,
};

static inline uint16_t x86_bit(int number)
{
    return number == NO_REGISTER ? 0 : (uint16_t)(1U << number);
}

static inline int8_t x86_dwarf_number(int number)
{
    static const int8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return (int8_t)(number == NO_REGISTER || number >= R8 ? number : numbers[number]);
}

/* TRAIT_FIT, TRAIT_EMULATED, TRAIT_CHEAP, TRAIT_PADDING, TRAIT_SYSTEM and TRAIT_UNBOUNDED. */
uint16_t x86_traits(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands);
