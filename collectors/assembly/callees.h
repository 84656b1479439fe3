/* The methods that a method may call, going by its IL. */
#pragma once

#include "collectors/assembly/loaded.h"
#include "collectors/assembly/method_code.h"

/*
 * Appends those of its own assembly and of the program's others, in the order of its code; not the
 * framework's, unless it is one of those. A virtual call may reach any virtual method of that name
 * with as many parameters. Accessors and constructors come last, since they seldom take time.
 */
void callees_find(const struct loaded_assemblies *loaded, const struct method_code *code,
                  struct methods *callees);
/* Appends all that one call may reach, also helpers of the compiler's making. Only their `assembly`
 * and `token` are set. */
void callees_of_call(const struct loaded_assemblies *loaded, const struct assembly *from,
                     uint32_t token, bool is_virtual, bool enters_framework,
                     struct methods *callees);
