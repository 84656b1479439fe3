/*
 * Where variables are at an inlined copy's entry or at a source line. No convention holds there and
 * no prologue leads there, so DWARF is the one witness.
 */
#pragma once

#include "collectors/arguments/signature.h"

void locate_inside(struct signature *signature);
