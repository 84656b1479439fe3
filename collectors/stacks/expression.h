/* The DWARF expressions of unwind tables, which are untrusted. libdw parses but does not run them.
 */
#pragma once

#include "collectors/arch/machine.h"
#include "collectors/stacks/stack_memory.h"

#include <elfutils/libdw.h>

enum {
    EXPRESSION_MAX_OPERATIONS = 64
};

struct expression {
    const Dwarf_Op *operations;
    size_t count;
};

/* The value left on top of the stack. False if an input is unknown or the expression is faulty.
 * Branches are refused, so it always ends. */
bool expression_evaluate(struct expression expression, const struct registers *registers,
                         uint64_t cfa, struct stack_memory *memory, uint64_t *result);
