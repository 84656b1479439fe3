/*
 * A runtime is what a language adds to plain machine code, as far as timing calls goes: stacks of
 * its own, or ways to leave a call without a return. It answers questions and returns data. It
 * places no probes and calls nothing back.
 *
 * Each has a folder here, which defines one `struct runtime`, and a line in runtime.c. What a new
 * one needs and the others lack becomes a member of that struct, NULL for those others.
 * Frames are named in one place below this, stacks/unwinder.c, which is given names for generated
 * code by stacks/generated_frames.h.
 */
#pragma once

#include "collectors/stacks/inspect.h"

/* A passage is a function of the runtime through which calls are left without a return, such as
 * longjmp or the one that throws. attach/escapes.h probes them. Their kinds have a bit each. */
enum passage_kind {
    PASSAGE_JUMP = 1 << 0,   /* probed at its last jump, with the stack pointer restored */
    PASSAGE_UNWIND = 1 << 1, /* likewise; it never goes to another stack */
    PASSAGE_THROW = 1 << 2,  /* these three are probed at their entries */
    PASSAGE_CATCH = 1 << 3,
    PASSAGE_RECOVER =
        1 << 4, /* the first call on a fiber after a catch; it is made without one too */
};

struct passage_function {
    const char *name; /* NULL ends a list */
    unsigned kinds;
};

/* A fiber is a thread that a runtime schedules itself, such as a goroutine. It has a stack of its
 * own, which can move, and runs on any thread. It is known by the address of the runtime's record
 * of it. */
struct fiber {
    uint64_t stack_low, stack_high;
    uint64_t saved_stack_pointer, saved_pc;
    uint64_t thread;   /* 0 while it is parked; otherwise what was saved may be out of date */
    uint64_t switches; /* changes each time that it stops running */
    int64_t id;        /* as the runtime's own tools show it */
    bool is_ready;     /* it waits only for a thread */
};

/* What a parked fiber waits on. */
struct park_subject {
    uint64_t lock;  /* its address, or 0 */
    int descriptor; /* or -1 */
};

enum {
    FIBER_RECORD_WORDS = 27 /* so much of a record is read */
};

struct fiber_support {
    /* Where the process keeps its list of fibers; 0 if that is not known. */
    uint64_t (*find_list)(const struct space *space);
    /* Appends the first `most`, in an order that never changes. */
    void (*list)(uint64_t list_address, pid_t tid, size_t most, struct addresses *fibers);
    struct fiber (*decode)(const uint64_t record[FIBER_RECORD_WORDS]);
    /* The one that the thread may be running, or 0. The caller checks that it is on that stack. */
    uint64_t (*running)(const struct thread_view *view);
    /* Whether a parked one with this stack has ended, and only waits to be used again. */
    bool (*has_ended)(const struct stack *stack);
    /* `reason` is that of its stack. It reads the process's memory. */
    struct park_subject (*parked_on)(pid_t tid, uint64_t address, const struct fiber *fiber,
                                     const char *reason);
    const char *ready_function; /* which makes a parked one ready: see why/readiers.h */
};

/* A function whose name on a blocked stack tells why that is blocked. */
struct wait_function {
    const char *pattern; /* a glob; NULL ends a list */
    const char *reason;  /* from snapshot/why.h */
};

struct runtime {
    bool (*fits)(struct image *image);
    const char *trampoline_refusal;          /* the error for `--returns trampoline`, or NULL */
    const struct passage_function *passages; /* its functions by which calls are left */
    unsigned certain_passages;               /* the kinds that each of its programs has */
    const struct wait_function *waits;
    const struct fiber_support *fibers; /* NULL if calls run on the stacks of threads */
};

/* Every file has the native runtime, and may have another on top. */
extern const struct runtime native_runtime, go_runtime;

/* These give that other one if there is one. `space` may be NULL. */
const struct runtime *runtime_of_image(struct image *image);
const struct runtime *runtime_of_space(const struct space *space);

/* Why a thread or fiber with this stack is blocked; NULL if the stack does not tell. */
const char *runtime_wait_reason(const struct runtime *runtime, const struct stack *stack);
