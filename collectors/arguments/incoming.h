/*
 * The values that an inlined copy is given. DWARF says where a parameter is, not whether the
 * function has assigned to it yet, and an assignment may come to no instruction at all.
 *
 * GCC numbers the steps that share an address, as *views*, so the one at which the call begins can
 * be asked for. With other compilers, a place counts only if the caller is seen to have filled it.
 */
#pragma once

#include "collectors/arguments/expressions.h"
#include "collectors/arguments/signature.h"

/* Sets the location of each parameter, and the reason for what that lacks. */
void incoming_locate(struct signature *signature, const struct expression_context *context);
