#include "collectors/arch/machine.h"

#include "base/memory.h"

#include <asm/perf_regs.h>
#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#define PT_REG(name) (offsetof(struct user_regs_struct, name) / MACHINE_WORD)

/* By DWARF number. */
static const struct {
    uint8_t pt_regs, perf, signal;
} layouts[MACHINE_REGISTERS] = {
    {PT_REG(rax), PERF_REG_X86_AX, REG_RAX},  {PT_REG(rdx), PERF_REG_X86_DX, REG_RDX},
    {PT_REG(rcx), PERF_REG_X86_CX, REG_RCX},  {PT_REG(rbx), PERF_REG_X86_BX, REG_RBX},
    {PT_REG(rsi), PERF_REG_X86_SI, REG_RSI},  {PT_REG(rdi), PERF_REG_X86_DI, REG_RDI},
    {PT_REG(rbp), PERF_REG_X86_BP, REG_RBP},  {PT_REG(rsp), PERF_REG_X86_SP, REG_RSP},
    {PT_REG(r8), PERF_REG_X86_R8, REG_R8},    {PT_REG(r9), PERF_REG_X86_R9, REG_R9},
    {PT_REG(r10), PERF_REG_X86_R10, REG_R10}, {PT_REG(r11), PERF_REG_X86_R11, REG_R11},
    {PT_REG(r12), PERF_REG_X86_R12, REG_R12}, {PT_REG(r13), PERF_REG_X86_R13, REG_R13},
    {PT_REG(r14), PERF_REG_X86_R14, REG_R14}, {PT_REG(r15), PERF_REG_X86_R15, REG_R15},
    {PT_REG(rip), PERF_REG_X86_IP, REG_RIP},
};

#define STARTS_WITH(code, size, bytes) \
    ((size) >= sizeof(bytes) - 1 && memcmp(code, bytes, sizeof(bytes) - 1) == 0)

void machine_from_pt_regs(const uint64_t *words, uint64_t *registers)
{
    for (size_t i = 0; i < MACHINE_REGISTERS; i++)
        registers[i] = words[layouts[i].pt_regs];
}

uint64_t machine_perf_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < MACHINE_REGISTERS; i++)
        mask |= UINT64_C(1) << layouts[i].perf;
    return mask;
}

void machine_from_perf(const uint64_t *words, uint64_t *registers)
{
    uint64_t mask = machine_perf_mask();
    for (size_t i = 0; i < MACHINE_REGISTERS; i++)
        registers[i] = words[__builtin_popcountll(mask & ((UINT64_C(1) << layouts[i].perf) - 1))];
}

int machine_signal_offset(unsigned number)
{
    return (int)offsetof(ucontext_t, uc_mcontext.gregs) + layouts[number].signal * MACHINE_WORD;
}

/* The length of `call r/m64` from its opcode on. `code` has the ModRM byte, and `size` bytes. */
static size_t indirect_call_length(const uint8_t *code, size_t size)
{
    unsigned mode = code[1] >> 6;
    unsigned base = code[1] & 7;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    size_t length = 2;
    if (base == 4 && size > 2) {
        base = code[2] & 7;
        length++;
    }
    if (mode == 1)
        return length + 1;
    return mode == 2 || base == 5 ? length + 4 : length;
}

bool machine_ends_in_call(const uint8_t *end, size_t size)
{
    if (size >= 5 && end[-5] == 0xe8)
        return true;
    for (size_t length = 2; length <= MIN(size, 7); length++) {
        if (indirect_call_length(end - length, length) == length)
            return true;
    }
    return false;
}

bool machine_follows_clone(const uint8_t *end, size_t size)
{
    /* `syscall; test %rax,%rax`, which tells the new thread from its parent. */
    static const char sequence[] = "\x0f\x05\x48\x85\xc0";
    size = MIN(size, 64);
    return memmem(end - size, size, sequence, sizeof(sequence) - 1) != NULL;
}

bool machine_is_signal_return(const uint8_t *code, size_t size)
{
    /* `mov $SYS_rt_sigreturn,%rax; syscall`, in its long and short forms. */
    return STARTS_WITH(code, size, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") ||
           STARTS_WITH(code, size, "\xb8\x0f\0\0\0\x0f\x05");
}

enum frame_stage machine_frame_stage(const uint8_t *code, size_t size)
{
    /* `push %rbp`, `ret` and `endbr64` */
    if (STARTS_WITH(code, size, "\x55") || STARTS_WITH(code, size, "\xc3") ||
        STARTS_WITH(code, size, "\xf3\x0f\x1e\xfa"))
        return FRAME_ABSENT;
    /* `mov %rsp,%rbp`, in its two encodings */
    if (STARTS_WITH(code, size, "\x48\x89\xe5") || STARTS_WITH(code, size, "\x48\x8b\xec"))
        return FRAME_PUSHED;
    return FRAME_LINKED;
}

bool machine_uses_cpu_stack(const uint8_t *code, size_t size)
{
    static const uint8_t load_r9[] = {0x49, 0xb9};              /* movabs $stack, %r9 */
    static const uint8_t add_cpu_offset[] = {0x65, 0x4c, 0x03}; /* add %gs:..., %r9 */
    const size_t load_bytes = sizeof load_r9 + sizeof(uint64_t);
    for (size_t at = 0; at + load_bytes + sizeof add_cpu_offset <= size; at++)
        if (memcmp(code + at, load_r9, sizeof load_r9) == 0 &&
            memcmp(code + at + load_bytes, add_cpu_offset, sizeof add_cpu_offset) == 0)
            return true;
    return false;
}

bool machine_restart_interrupted_call(pid_t tid)
{
    const long restart_unless_handled = -514; /* the kernel's ERESTARTNOHAND */
    struct user_regs_struct registers;
    /* An interrupted close() has closed its descriptor. */
    return ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0 && (long)registers.orig_rax >= 0 &&
           registers.orig_rax != SYS_close && (long)registers.rax == -EINTR &&
           ptrace(PTRACE_POKEUSER, tid, (void *)offsetof(struct user, regs.rax),
                  (void *)restart_unless_handled) == 0;
}

bool machine_is_emulated(void)
{
    enum {
        HYPERVISOR_LEAF = 0x40000000
    };
    unsigned highest_leaf;
    unsigned name[3];
    __cpuid(HYPERVISOR_LEAF, highest_leaf, name[0], name[1], name[2]);
    return memcmp(name, "TCGTCGTCGTCG", sizeof name) == 0;
}
