/*
 * Where a function's parameters are at its first instruction. There are three witnesses:
 *
 * - DWARF, where what it says already holds there. Often it holds only after the prologue.
 * - The calling convention, unless the compiler was free to leave it or DWARF contradicts it.
 * - The prologue, whose moves lead back from a later location.
 *
 * What none of them vouches for stays unknown.
 */
#pragma once

#include "collectors/arguments/signature.h"

/* Sets the location of each parameter and result. */
void locate_formals(struct signature *signature);
/* Takes a result's location away if the compiler may have dropped it. This looks at all of the
 * file's code, so it is done only once a result is asked for. */
void locate_check_result(struct signature *signature);
/* A global variable. */
struct formal locate_variable(struct signature *signature, Dwarf_Die variable);
