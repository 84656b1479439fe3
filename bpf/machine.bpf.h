/* The kernel's own structures, as far as they are read, and how to read x86-64's registers. */
#pragma once

#include "bpf/shared.h"

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The verifier checks such a function once, on its own, however often it is called. It must take
 * each pointer argument for possibly NULL. Older kernels allow a chain of 8 of them, with 512 bytes
 * of stack in all, each one's rounded up to 32: scripts/test-kernels checks that. */
#define VERIFIED_ONCE __attribute__((noinline))

/* On the path of every timed call. Where the kernel guards returns against speculation, a function
 * call costs about 15 ns, so that path is inlined and only its rare branches are calls. */
#define HOT static __always_inline

/* Most sites have one action. Theirs is inlined whole; a copy for each turn of the loop over
 * several would take the verifier too long. */
enum route {
    INLINE,
    BY_CALL,
};

/* Moves a branch out of the hot path, which then runs straight through. */
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define MOSTLY(condition) __builtin_expect(!!(condition), 1)

/* Hides a value's origin from the compiler, so that a bound check stays where the verifier sees it.
 */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
#define FRESH(place) (*(volatile __typeof__(place) *)&(place))
/* The first touch of each page in a hit stalls. Stalls overlap, unless a helper or an atomic
 * operation lies between them. */
#define TOUCH(pointer) ((void)FRESH(*(const char *)(pointer)))
#define ORDER() __asm__ volatile("" ::: "memory")

struct pt_regs {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
    int nr;
    void *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

struct mm_struct {
    unsigned long start_stack;
};

struct thread_struct {
    unsigned long fsbase;
};

struct rq {
    __u64 prev_steal_time_rq;
};

struct cfs_rq {
    struct rq *rq;
    __u64 throttled_clock_pelt_time;
    int throttle_count;
};

struct sched_entity {
    __u64 sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long long run_delay;
};

struct task_io_accounting {
    __u64 rchar, wchar;
};

struct uprobe_task {
    unsigned depth;
};

struct task_struct {
    unsigned __state, flags;
    unsigned in_iowait : 1, frozen : 1;
    int on_cpu;
    void *stack;
    struct files_struct *files;
    struct fs_struct *fs;
    int pid, tgid;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct mm_struct *mm;
    struct uprobe_task *utask;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_io_accounting ioac;
    unsigned long nvcsw, nivcsw, min_flt, maj_flt;
    struct thread_struct thread;
};

struct hrtimer {
    void *function;
};

struct timer_list {
    void *function;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};
#pragma clang attribute pop

enum {
    TASK_IS_STOPPED = 0x4 | 0x8 | 0x8000, /* states: stopped, traced or frozen */
    TASK_IS_EXITING = 0x4,                /* these three are flags */
    TASK_IS_FROZEN = 0x10000, /* before Linux 6.1; since then only kernel threads have it */
    TASK_IS_KERNEL_THREAD = 0x200000,
    KERNEL_STACK_BYTES = 32768, /* at most */
};

enum {
    MAX_NESTED_TRAMPOLINES = 64, /* the kernel's limit */
    GO_STACK_TOP_OFFSET = 8,     /* of stack.hi in Go's struct g */
    GO_THREAD_OFFSET = 48,       /* of m */
    GO_SAVED_STACK_OFFSET = 56,  /* of sched.sp */
};

static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           level * bpf_core_type_size(struct upid);
}

/* The registers that every action needs. */
struct hit {
    __u64 address, stack_pointer, flags, fiber;
};

static __always_inline struct hit hit_of(const struct pt_regs *regs)
{
    ORDER(); /* so that each is read where it is used, and none is spilled */
    return (struct hit){regs->ip, regs->sp, regs->flags, regs->r14};
}

static __always_inline const struct pt_regs *user_registers(void)
{
    return (const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static __always_inline __u64 user_register(__u64 word)
{
    /* The verifier allows no variable offset on a kernel pointer, so it is first made a number. */
    const struct pt_regs *regs = user_registers();
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof value, &regs);
    bpf_probe_read_kernel(&value, sizeof value, (const __u64 *)value + word);
    return value;
}

static __always_inline __u64 user_stack_pointer(void)
{
    return user_registers()->sp;
}

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;
    bpf_probe_read_user(&word, sizeof word, (const void *)address);
    return word;
}

/* Set at load time, if the program behind the uprobes may sleep. */
const volatile bool may_sleep = false;

/* Reads a return address that has only just been written, or sets 0. Where the program may sleep,
 * that needs no switching off of page faults, and costs a third less. A function that is verified
 * on its own must not even mention such a read. It goes by way of the stack, since a hardened
 * kernel checks a copy into a map by searching a tree under a lock, for 100 ns. */
HOT void read_return_address(__u64 *word, __u64 address, enum route route)
{
    if (route == INLINE && MOSTLY(may_sleep)) {
        __u64 on_stack;
        bpf_copy_from_user(&on_stack, sizeof on_stack, (const void *)address);
        *word = on_stack;
    } else {
        bpf_probe_read_user(word, sizeof *word, (const void *)address);
    }
}

/* Whether a conditional jump with this code would be taken. */
HOT int condition_holds(__u64 condition, __u64 flags)
{
    OPAQUE(flags); /* or all of this would be hoisted, and done for every hit */
    __u64 carry = flags & 1;
    __u64 parity = flags >> 2 & 1;
    __u64 zero = flags >> 6 & 1;
    __u64 sign = flags >> 7 & 1;
    __u64 overflow = flags >> 11 & 1;
    __u64 less = sign ^ overflow;
    /* Each even code has a bit here, and the next code is its opposite. */
    __u64 truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                   parity << 5 | less << 6 | (less | zero) << 7;
    return (int)((truths >> (condition >> 1 & 7) ^ condition) & 1);
}

/* C libraries keep a thread's own data just above its stack. */
static __always_inline __u64 stack_top_of(struct task_struct *task, bool is_main)
{
    return is_main ? BPF_CORE_READ(task, mm, start_stack) : BPF_CORE_READ(task, thread.fsbase);
}

/* -1 if the thread came into the kernel by a fault or an interrupt. */
static __always_inline __s32 syscall_of(const struct pt_regs *regs)
{
    return (__s32)regs->orig_ax;
}

static __always_inline __u64 syscall_argument(const struct pt_regs *regs, int index)
{
    return index == 0 ? regs->di : index == 1 ? regs->si : index == 2 ? regs->dx : regs->r10;
}

static __always_inline __u64 go_first_argument(const struct pt_regs *regs)
{
    return regs->ax;
}

static __always_inline __u64 frame_pointer_of(const struct pt_regs *regs)
{
    return regs->bp;
}

/* A pointer as a plain number, which the verifier lets us compare and pass on. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &pointer);
    return address;
}

static __always_inline bool is_on_kernel_stack(struct task_struct *task, __u64 address)
{
    return address - (__u64)BPF_CORE_READ(task, stack) < KERNEL_STACK_BYTES;
}

/* A tracepoint's arguments lie on the stack that is in use. An interrupt has a stack of its own,
 * unless it came while the task was in user mode. */
static __always_inline bool is_in_interrupt(const void *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 address = address_of(arguments);
    if (!task->pid || !is_on_kernel_stack(task, address) || address > address_of(user_registers()))
        return true;
    return !(task->flags & TASK_IS_KERNEL_THREAD) && syscall_of(user_registers()) < 0;
}
