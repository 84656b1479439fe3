/*
 * What the kernel tells the collectors about how threads spend their time.
 *
 * A thread is always running, runnable or blocked. An *episode* reports time in one of these
 * states. A wait of at least one *quantum* gets an episode of its own. Shorter waits and running
 * time are sampled: they add up until they make a quantum, and then the present one stands for all.
 * Inside a probed call the quantum starts at half a millisecond, so most calls send nothing.
 */
#pragma once

#include "bpf/shared.h"

#include <asm/unistd.h>
#include <linux/futex.h>

/* Left to itself, clang 13 calls the longer ones, at the cost of a BPF stack frame. */
#define PD_INLINE static inline __attribute__((always_inline))

enum {
    PD_CALL_QUANTUM_NS = 500000,
    PD_BACKGROUND_QUANTUM_NS = 4000000, /* for a thread in no known call */
    PD_LONGEST_QUANTUM_NS = 8000000,
    PD_NAME_BYTES = 256,
    PD_PATH_BYTES = 512,
    PD_WAIT_ARGUMENTS = 4,
    PD_READIER_FRAMES = 32,
    PD_NO_SYSCALL = -1,
};

/* The first three are a thread's states, in the order of the snapshot's enum why_state. */
enum pd_episode_kind {
    PD_RUNNING,
    PD_RUNNABLE,
    PD_BLOCKED,
    PD_STATES,
    PD_WAKING = PD_STATES, /* the waker's stack, sent just before the wait that it ends */
    PD_READYING,           /* a struct pd_readying */
};

enum pd_wait_flags {
    PD_THROTTLED = 1 << 0,
    PD_ON_DISK = 1 << 1,
    PD_STOPPED = 1 << 2,
    PD_BY_TIMER = 1 << 3,
    PD_BY_INTERRUPT = 1 << 4, /* so the task that was on that CPU may have nothing to do with it */
    PD_BY_KERNEL_THREAD = 1 << 5,
};

enum pd_object_kind {
    PD_OBJECT_NONE,
    PD_OBJECT_FILE,     /* `names` holds the parts of its path, last first, each with a NUL */
    PD_OBJECT_CUT_FILE, /* the same, but they do not reach the root */
    PD_OBJECT_TEXT,     /* `names` is a path as it was passed, or the kernel's word for the thing */
    PD_OBJECT_PIPE,
    PD_OBJECT_SOCKET, /* for a unix socket, `names` is the address of either end */
};

/* What a descriptor stands for. */
struct pd_object {
    __u64 inode;
    __u32 kind, name_bytes;
    __u16 family, peer_port, own_port; /* only `peer_port` is in network order */
    __u16 padding;
    __u8 peer_address[16];
    char names[PD_PATH_BYTES + PD_NAME_BYTES];
};

/* `stack_bytes` follow, from the stack pointer rounded down to a block. */
struct pd_episode {
    __u32 kind, flags;
    __u64 end_ns;
    __u64 length_ns, weight_ns; /* its own time, and that which it stands for */
    __u64 call_start_ns;        /* of the outermost probed call around it, or 0 */
    __u64 fiber;
    __u32 pid, tid, exec_id, stack_bytes;
    __u64 registers[PD_REGISTERS];

    /* The rest is of a blocked thread. */
    __s32 syscall, waker_syscall;
    __u64 argument; /* the first */
    __u32 waker_pid, waker_tid;
    char waker_name[16];
    struct pd_object object;
};

/* One goroutine has made another ready to run. */
struct pd_readying {
    __u32 kind, frame_count;
    __u64 at_ns;
    __u64 fiber, readier; /* the second is 0 if the runtime did it by itself */
    __u32 pid, tid, exec_id, padding;
    __u64 frames[PD_READIER_FRAMES];
};

/* One thread, as it is now. */
struct pd_thread_state {
    __u64 task;                   /* for asking what its descriptors stand for */
    __u64 switches;               /* changes whenever it has run */
    __u64 since_ns;               /* of its state; 0 if that is not known */
    __u64 blocked_ns, waiting_ns; /* in all, before that; as a call takes note of them */
    __u64 unfollowed_until_ns;    /* `blocked_ns` is whole only for a call that began later */
    __u64 cpu_ns;
    __u64 fiber;
    __u64 arguments[PD_WAIT_ARGUMENTS];
    __u32 pid, tid;
    __u32 own_tid; /* as its own pid namespace numbers it */
    __s32 syscall;
    __u32 state, flags;
};

/* Where a system call names the thing that it waits on. */
enum pd_wait_subject {
    PD_WAITS_ON_NOTHING,
    PD_WAITS_ON_DESCRIPTOR, /* argument 0 */
    PD_WAITS_ON_POLL_LIST,  /* argument 0 */
    PD_WAITS_ON_SELECT_SET, /* argument 1, or else 2 */
    PD_WAITS_ON_PATH,       /* argument 0 */
    PD_WAITS_ON_PATH_AT,    /* argument 1 */
};

PD_INLINE enum pd_wait_subject pd_wait_subject(__s32 syscall)
{
    /* clang-format off */
    switch (syscall) {
    case __NR_read: case __NR_readv: case __NR_pread64: case __NR_preadv: case __NR_preadv2:
    case __NR_write: case __NR_writev: case __NR_pwrite64: case __NR_pwritev: case __NR_pwritev2:
    case __NR_recvfrom: case __NR_recvmsg: case __NR_recvmmsg:
    case __NR_sendto: case __NR_sendmsg: case __NR_sendmmsg:
    case __NR_connect: case __NR_accept: case __NR_accept4:
    case __NR_fsync: case __NR_fdatasync: case __NR_sync_file_range: case __NR_syncfs:
    case __NR_flock: case __NR_fcntl: case __NR_ioctl: case __NR_ftruncate: case __NR_fallocate:
    case __NR_fstat: case __NR_getdents64: case __NR_sendfile: case __NR_splice:
    case __NR_copy_file_range:
        return PD_WAITS_ON_DESCRIPTOR;
    case __NR_poll: case __NR_ppoll:
        return PD_WAITS_ON_POLL_LIST;
    case __NR_select: case __NR_pselect6:
        return PD_WAITS_ON_SELECT_SET;
    case __NR_open: case __NR_stat: case __NR_lstat: case __NR_access: case __NR_unlink:
    case __NR_rename: case __NR_mkdir: case __NR_rmdir: case __NR_truncate:
        return PD_WAITS_ON_PATH;
    case __NR_openat: case __NR_newfstatat: case __NR_statx: case __NR_faccessat:
    case __NR_unlinkat: case __NR_renameat: case __NR_renameat2: case __NR_mkdirat:
        return PD_WAITS_ON_PATH_AT;
    default:
        return PD_WAITS_ON_NOTHING;
    }
    /* clang-format on */
}

/* The word of the thread's memory that pd_wait_descriptor needs, or 0. A wait on several
 * descriptors has no one object. */
PD_INLINE __u64 pd_wait_pointer(enum pd_wait_subject subject, const __u64 *arguments)
{
    if (subject == PD_WAITS_ON_POLL_LIST)
        return arguments[1] == 1 || arguments[1] == 2 ? arguments[0] : 0;
    if (subject == PD_WAITS_ON_SELECT_SET && arguments[0] >= 1)
        return arguments[1] | arguments[2]
                   ? (arguments[1] ? arguments[1] : arguments[2]) + (arguments[0] - 1) / 64 * 8
                   : 0;
    return 0;
}

/* A library that polls its socket often adds a pipe, before or after it. Then the word after the
 * first is the second descriptor, and whichever is a socket counts. */
PD_INLINE int pd_wait_has_second(enum pd_wait_subject subject, const __u64 *arguments)
{
    return subject == PD_WAITS_ON_POLL_LIST && arguments[1] == 2;
}

/* Whether a call of futex() looks like a wait for a mutex: its value is 2 in glibc and Rust, or has
 * the kernel's bit for waiters, or the kernel is to lend its priority to the holder. */
PD_INLINE int pd_is_lock_wait(const __u64 *arguments)
{
    __u32 value = (__u32)arguments[2];
    return value == 2 || value & FUTEX_WAITERS ||
           ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_LOCK_PI;
}

/* The one that is waited on, or -1. */
PD_INLINE __s32 pd_wait_descriptor(enum pd_wait_subject subject, const __u64 *arguments, __u64 word)
{
    if (subject == PD_WAITS_ON_DESCRIPTOR)
        return (__s32)arguments[0];
    if (!pd_wait_pointer(subject, arguments))
        return -1;
    if (subject == PD_WAITS_ON_POLL_LIST)
        return (__s32)word;
    return word == 1ULL << (arguments[0] - 1) % 64 ? (__s32)(arguments[0] - 1) : -1;
}
