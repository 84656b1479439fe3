/* What an instruction does with addresses and with memory. Registers go by their DWARF numbers. */
#pragma once

#include "collectors/arch/isa.h"

struct transfer {
    register_set changes; /* for a call, all that the callee may change */

    /* `target` becomes `source` plus `addend`, unless it is NO_REGISTER. */
    int8_t target, source;
    int32_t addend;

    /* It reads or writes `bytes` at `base` plus `displacement`, unless that is NO_REGISTER. */
    int8_t base;
    int32_t displacement;
    uint8_t bytes;
    bool loads, stores;
    int8_t word; /* the register that it loads or stores whole, or NO_REGISTER */
    bool stores_constant;
    int64_t constant;
};

struct transfer transfer_of(const struct instruction *instruction);
