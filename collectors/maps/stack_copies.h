/* The copies of a thread's registers and stack that the BPF programs send. */
#pragma once

#include "collectors/stacks/unwind.h"

/* From the kernel's registers, and its copy of a stack, which starts at a block's boundary. */
struct stack_copy stack_copy_of(const uint64_t *pt_regs, const void *stack, size_t size);
