/* Telling a .NET process from others. */
#pragma once

#include "collectors/symbols/space.h"

/* The file that holds the runtime: libcoreclr.so, or a program that has it built in. NULL if there
 * is none, or `space` is NULL. */
const struct module *dotnet_runtime_module(const struct space *space);
bool dotnet_is_in(const struct space *space);
