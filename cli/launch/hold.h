/* What perfdash and its tracing process tell each other. tracer.h has the concept. */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What a hardware breakpoint sends. It is ignored by default, so it is harmless without a tracer.
 */
enum {
    HOLD_SIGNAL = SIGURG
};

enum {
    PID_LIMIT = 1 << 22 /* the most that kernel.pid_max can be */
};

enum hold_reason {
    HOLD_FORKED,   /* a new process, before its first instruction */
    HOLD_EXECUTED, /* a new program, before its loader's first instruction */
    HOLD_STARTING, /* at the breakpoint, while the loader prepares a new program */
    HOLD_LOADING,  /* at the breakpoint later on, as in dlopen */
};

struct hold {
    int serial;
    pid_t pid;
    enum hold_reason reason;
    /* An errno if there can be no breakpoint. HOLD_STARTING then follows HOLD_EXECUTED at once. */
    int breakpoint_failure;
};

enum release_kind {
    RELEASE_STARTING, /* the loader is not done yet: the next hit is HOLD_STARTING too */
    RELEASE_FOLLOWED, /* the program runs, and stays traced */
    RELEASE_FREE,     /* the tracing of this process is over */
};

struct release {
    int serial;
    enum release_kind kind;
    uint64_t breakpoint; /* the address at which its threads are held from now on, or 0 */
};

/* In memory that both processes share. Only the pages that are touched take room. */
struct hold_flags {
    atomic_bool waits_for_user; /* holds are to last even while perfdash is stopped */
    atomic_bool released_early; /* a process has gone on without its release */
    /* By pid: one of its threads can load a library without being held. */
    atomic_bool lacks_breakpoint[PID_LIMIT];
};
