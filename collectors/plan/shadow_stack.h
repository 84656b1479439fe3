/*
 * A shadow stack is a second copy of a thread's return addresses, which the CPU checks at each
 * return. A probe that changes the stack but not the copy crashes the process.
 *
 * The loader turns it on some time after exec, and a child may have one although its parent has
 * not. Probes are in place by then, so the rules go by what the machine offers to any process.
 */
#pragma once

#include <stdbool.h>

struct shadow_stack_rules {
    bool avoid_calls;      /* the kernel runs a probed `call` without updating the copy */
    bool avoid_trampoline; /* before Linux 6.11, a return probe does not update it either */
};

/* `cpuinfo` is the text of /proc/cpuinfo, at least to the end of its first list of flags. */
struct shadow_stack_rules shadow_stack_rules_for(const char *cpuinfo, int major, int minor);
/* The rules for the running kernel. */
struct shadow_stack_rules shadow_stack_rules_here(void);
