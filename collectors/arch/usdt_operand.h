/* The operands of a static event, which a note gives as assembly text: "-4@40+Stats(%rip)". */
#pragma once

#include "collectors/arch/machine.h"

/* Registers go by their DWARF numbers. */
enum {
    USDT_NO_REGISTER = -1,
    USDT_SITE_ADDRESS = MACHINE_PC,
    USDT_MAX_OPERANDS = 12,
};

/* The value is base + index * scale + displacement, or what memory holds there. */
struct usdt_operand {
    bool decoded; /* false: the form is not understood, and the value is unknown */
    bool in_memory;
    bool is_signed;
    uint8_t size;  /* bytes: 1, 2, 4 or 8 */
    uint8_t shift; /* bits to drop first: 8 for %ah */
    int8_t base, index;
    uint8_t scale;
    int64_t displacement;
};

/* What a symbol in an operand is resolved against. */
struct usdt_scope {
    uint64_t site_address;
    bool (*find_symbol)(void *context, const char *name, uint64_t *address);
    void *context;
};

/* Returns how many operands there are. One that is not understood keeps its place. */
size_t usdt_parse_operands(const char *text, const struct usdt_scope *scope,
                           struct usdt_operand operands[USDT_MAX_OPERANDS]);
