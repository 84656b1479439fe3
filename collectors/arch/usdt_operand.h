/* The operands of a static event, which a note gives as assembly text: "-4@40+Stats(%rip)". */
#pragma once

#include "collectors/symbols/usdt.h"

/* What a symbol in an operand is resolved against. */
struct usdt_scope {
    uint64_t site_address;
    bool (*find_symbol)(void *context, const char *name, uint64_t *address);
    void *context;
};

/* Returns how many operands there are. One that is not understood keeps its place. */
size_t usdt_parse_operands(const char *text, const struct usdt_scope *scope,
                           struct usdt_operand operands[USDT_MAX_OPERANDS]);
