/*
 * The instruction set, as the collectors see it. The headers of arch/ are its whole interface:
 * registers and stack frames here, instructions in isa.h and scan.h, and arguments in operands.h.
 * A folder such as x86/ implements them, and nothing includes that.
 */
#pragma once

#if defined(__x86_64__)
#include "collectors/arch/machine_x86.h"
#else
#error "perfdash supports only x86-64."
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct registers {
    uint64_t values[MACHINE_REGISTERS];
    uint32_t known; /* a bit for each */
};

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < MACHINE_REGISTERS && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

/* From the kernel's `struct pt_regs`, as words. */
void machine_from_pt_regs(const uint64_t *words, uint64_t *registers);
/* The registers to ask perf for, and their conversion from the order in which it gives them. */
uint64_t machine_perf_mask(void);
void machine_from_perf(const uint64_t *words, uint64_t *registers);
/* Where a signal frame keeps a register, from the stack pointer at the trampoline. */
int machine_signal_offset(unsigned number);

/* Each of these looks at the `size` bytes of code that come before `end`. */
bool machine_ends_in_call(const uint8_t *end, size_t size);
/* The code is that of a new thread, which has just come out of the `clone` system call. */
bool machine_follows_clone(const uint8_t *end, size_t size);

/* Whether the code starts with the system call that ends a signal handler. */
bool machine_is_signal_return(const uint8_t *code, size_t size);

/* Whether BPF code, as the kernel has compiled it, keeps a frame on a stack of the CPU's. */
bool machine_uses_cpu_stack(const uint8_t *code, size_t size);

/* For a thread in a ptrace stop: if its system call has just failed with EINTR, has the kernel make
 * that call again, unless a signal handler runs first. Returns whether it did. */
bool machine_restart_interrupted_call(pid_t tid);

/* Whether this is QEMU's emulated CPU, and not one that runs the guest's code itself. */
bool machine_is_emulated(void);

/* How far a function with a frame pointer has come in making its frame, by its next instruction. */
enum frame_stage {
    FRAME_ABSENT, /* the return address is on top of the stack */
    FRAME_PUSHED, /* the caller's frame pointer is on top of that */
    FRAME_LINKED,
};

enum frame_stage machine_frame_stage(const uint8_t *code, size_t size);
