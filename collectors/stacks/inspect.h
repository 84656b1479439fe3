/* What a thread is doing right now, seen without stopping it or writing to it. */
#pragma once

#include "collectors/stacks/unwind.h"

enum {
    INSPECT_MAX_DEPTH = 1 << 16
};

struct inspector;

struct thread_view {
    pid_t tid;
    const char *state; /* as in struct open_call; static */
    bool has_stack;    /* registers and memory were read at one consistent moment */
    bool complete;     /* the frames reach the outermost one */
    bool was_parked;   /* it was on no CPU then */
    uint64_t stack_pointer;
    uint64_t fiber;                 /* what MACHINE_FIBER holds */
    uint64_t stack_low, stack_high; /* the stack that the thread was born with; 0: unknown */
    size_t frame_count;             /* those to show: at most UNWIND_MAX_FRAMES */
    size_t depth;                   /* all that `frames` holds: at most INSPECT_MAX_DEPTH */
    const struct raw_frame *frames; /* valid until the next inspect_thread */
    struct unwinder *unwinder;
    const struct space *space;
};

/* Cheap: what it needs from the kernel is set up on first use. */
struct inspector *inspector_create(struct unwinder *unwinder);
void inspector_destroy(struct inspector *inspector);

/* Does without BPF, as where that is not allowed. A blocked thread then shows only its stack
 * pointer and address, so the walk may end early in code that has frame pointers. */
void inspector_avoid_bpf(struct inspector *inspector);

/* False if the thread is gone. Waits a few milliseconds at most, for a thread that is on a CPU.
 * `trampoline_lookup` may be NULL. */
bool inspect_thread(struct inspector *inspector, const struct space *space, pid_t pid, pid_t tid,
                    const struct trampoline_lookup *trampoline_lookup, struct thread_view *view);

/* Likewise, from a copy of the top of its stack. What lies past the copy is read from the process.
 */
void inspect_copy(struct inspector *inspector, const struct space *space, pid_t tid,
                  const struct stack_copy *copy, const struct trampoline_lookup *trampoline_lookup,
                  struct thread_view *view);

/* Whether the thread is stopped or frozen. */
bool inspect_is_stopped(struct inspector *inspector, pid_t pid, pid_t tid);

/* Whether a guard page or a gap lies between two addresses, the first of which is writable. */
bool inspect_are_apart(struct inspector *inspector, pid_t pid, pid_t tid, uint64_t low,
                       uint64_t high);

enum call_verdict {
    CALL_ON_STACK,  /* the thread is inside the call */
    CALL_SUSPENDED, /* it is on a stack that the thread is not running on: a coroutine's */
    CALL_LEFT,      /* the thread has gone past it without a return */
    CALL_UNSURE,
};

/* Judges a call whose return address is still in place at `frame`. It may read the memory around
 * `frame`, so call it soon after inspect_thread, while the space lives. */
enum call_verdict judge_call(const struct thread_view *view, uint64_t frame);

/* The frame whose return address is stored at `frame`, or NULL. One indirect call can reach several
 * functions with the same return address in the same place: this frame's `pc` tells which it is. */
const struct raw_frame *thread_view_frame(const struct thread_view *view, uint64_t frame);
