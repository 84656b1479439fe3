/* The numbers of x86-64 that machine.h promises. Include that, not this. */
#pragma once

#include <elf.h>
#include <stdint.h>

/* General registers, a bit for each. */
typedef uint16_t register_set;

/* DWARF numbers. */
enum {
    MACHINE_SECOND_ARGUMENT = 4,
    MACHINE_FIRST_ARGUMENT = 5,
    MACHINE_RESULT = 0, /* the first word of a result */
    MACHINE_FRAME_POINTER = 6,
    MACHINE_STACK_POINTER = 7,
    MACHINE_FIBER = 14, /* in Go code, it names the running fiber */
    MACHINE_PC = 16,
    MACHINE_REGISTERS = 17,
};

enum {
    MACHINE_WORD = 8,
    MACHINE_PAGE = 4096,
    MACHINE_BREAKPOINT = 0xcc, /* what a site holds in the process while its probe is in */
    MACHINE_ALWAYS = 16,       /* the first number that is no condition code */
    MACHINE_ALL_REGISTERS = (1 << MACHINE_REGISTERS) - 1,
    /* rbx, rbp and r12 to r15 */
    MACHINE_CALLEE_SAVED = 1 << 3 | 1 << 6 | 0xf << 12,
};

enum {
    MACHINE_ELF = EM_X86_64,
    MACHINE_RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    MACHINE_RELOCATION_IRELATIVE = R_X86_64_IRELATIVE,
    MACHINE_RELOCATION_JUMP_SLOT = R_X86_64_JUMP_SLOT,
    MACHINE_RELOCATION_GLOB_DAT = R_X86_64_GLOB_DAT,
};

/* The function by which LLVM's unwinder goes on in an outer frame. */
#define MACHINE_LIBUNWIND_JUMP "__libunwind_Registers_x86_64_jumpto"
