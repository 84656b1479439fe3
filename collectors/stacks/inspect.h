/* What a thread is doing right now, seen without stopping it or writing to it. */
#pragma once

#include "collectors/stacks/unwind.h"

struct thread_view {
    pid_t tid;
    const char *state; /* as in struct open_call; static */
    bool has_stack;    /* registers and memory were read at one consistent moment */
    bool complete;     /* the frames reach the outermost one */
    uint64_t stack_pointer;
    uint64_t stack_low, stack_high; /* the thread's own stack, whichever it is on now; 0: unknown */
    size_t frame_count;
    const struct raw_frame *frames; /* valid until the inspector's next use */
};

struct inspector;

/* Cheap: what it needs from the kernel is set up on first use. */
struct inspector *inspector_create(struct unwinder *unwinder);
void inspector_destroy(struct inspector *inspector);

/* False if the thread is gone. Waits a few milliseconds at most, for a thread that is on a CPU. */
bool inspect_thread(struct inspector *inspector, const struct space *space, pid_t pid, pid_t tid,
                    struct thread_view *view);

enum call_verdict {
    CALL_ON_STACK,  /* the thread is inside the call */
    CALL_SUSPENDED, /* it is on a stack that the thread is not running on: a coroutine's */
    CALL_LEFT,      /* the thread has gone past it without a return */
    CALL_UNSURE,
};

/* Judges a call whose return address is still in place at `frame`. A pure function. */
enum call_verdict judge_call(const struct thread_view *view, uint64_t frame);
