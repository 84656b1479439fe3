/* Names of functions as people know them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Demangled, without parameters, hash or clone suffix: "db::Table::get". The caller frees it. */
char *name_for_display(const char *symbol);
/* Like name_for_display, with the parameters of a C++ function: "db::Table::get(int) const". */
char *name_with_parameters(const char *symbol);
/* Cuts a name for display down, in place, to what a person would type: no template or type
 * arguments, no anonymous namespace. */
void name_simplify(char *name);

/* The length of `symbol` without what the compiler added to it: ".isra.0", ".cold" and so on. */
size_t name_base_length(const char *symbol);
/* Whether it looks like a mangled name of C++ or Rust. */
bool name_is_mangled(const char *symbol);
