/* What the kernel programs and the collectors share that is specific to x86-64. */
#pragma once

#include <linux/types.h>

enum {
    PD_REGISTERS = 21, /* the words of struct pt_regs */
    PD_PAGE_BYTES = 4096,
    PD_ALWAYS = 16, /* the first number that is no condition code */
};

/* Whether a return probe, ours or another tool's, has put its trampoline where a return address
 * was. The trampoline starts a page near the top of the address space. */
static inline int pd_is_trampoline(__u64 address)
{
    return (address & 0xfff) == 0 && address >> 40 == 0x7f;
}
