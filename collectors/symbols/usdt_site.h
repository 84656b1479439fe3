/* One place in a file at which a static event (USDT) fires. */
#pragma once

#include "collectors/arch/usdt_operand.h"

struct usdt_site {
    const char *provider, *name;
    uint64_t address;          /* checked to hold a nop */
    uint64_t semaphore_offset; /* in the file; 0 if there is none */
    size_t operand_count;
    const struct usdt_operand *operands;
};
