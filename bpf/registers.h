/* What the task iterator in registers.bpf.c writes about a thread. */
#pragma once

#include "bpf/shared_x86.h"

/* The members are read in this order. If a thread is off the CPU in two records, and the first's
 * `switches_before` equals the second's `switches_after`, it did not run between them. */
struct register_record {
    __u64 switches_before;
    __u64 on_cpu;
    __u64 pt_regs[PD_REGISTERS];
    __u64 is_stopped;
    __u64 switches_after;
};
