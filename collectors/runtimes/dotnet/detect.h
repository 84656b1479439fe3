/* Finding the .NET runtime in a process. */
#pragma once

#include "collectors/symbols/space.h"

/* The file that holds the runtime: libcoreclr.so, or a program that has it built in. NULL if there
 * is none, or `space` is NULL. */
const struct module *dotnet_runtime_module(const struct space *space);
bool dotnet_is_in(const struct space *space);
/* Whether it is there, but cannot be asked for anything yet. */
bool dotnet_is_starting(const struct space *space);

/* The words of the runtime's zero-initialised variables, as they are now. It has no symbols for
 * them, so one is found by what it points to. Empty without the permission to debug the process. */
struct addresses dotnet_read_variables(const struct space *space, pid_t pid);
/* Whether a word could have come from malloc. */
bool dotnet_may_be_allocated(uint64_t word);

/* False if the program's own code has certainly not run yet. */
bool dotnet_may_have_begun(pid_t pid);

/*
 * Turning counters on takes the runtime's locks in an order that can deadlock with a thread that is
 * using ArrayPool or the thread pool for the first time. Programs do that as they start. This is
 * the time for which counters should still be left alone; 0 also before the program has begun to
 * run.
 */
int64_t dotnet_startup_left_ns(pid_t pid);
void dotnet_await_startup(pid_t pid);
