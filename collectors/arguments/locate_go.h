/*
 * Where a Go function's parameters and results are. Go always keeps to its convention, and its
 * DWARF leaves out padding and unused words, so the convention places them. But older releases do
 * not list parameters that have no name, so DWARF has to say where each one starts.
 */
#pragma once

#include "collectors/arguments/signature.h"

void locate_go_formals(struct signature *signature);
