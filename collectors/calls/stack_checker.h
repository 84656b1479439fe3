/*
 * A call that has not returned may be under way, or may have been left by an exception or a
 * longjmp. The kernel cannot tell which. A stack checker can, by unwinding the stack that the call
 * is on, and it keeps that stack to show what the call is doing.
 *
 * Set `live_rows` and zero the rest, judge a batch of calls, and finish it.
 */
#pragma once

#include "collectors/rows/live_row.h"
#include "collectors/runtimes/runtime.h"

/* What was last seen of the thread or fiber that a call is on. */
struct last_stack {
    struct arena *arena; /* holds the stack; NULL if there is none */
    struct stack stack;
    const char *state;
};

struct last_stack last_stack_of(struct live_rows *live_rows, const struct process *process,
                                const char *state, const struct raw_frame *frames, size_t count);
void last_stack_clear(struct last_stack *last_stack);

/* The part of a stack that a thread was seen to be using. */
struct stack_in_use {
    pid_t tid;
    uint64_t low, high;
};

/* Looks at one thread after another, and at each once however many calls it has open. */
struct stack_checker {
    struct live_rows *live_rows;
    pid_t tid;
    bool found;
    struct thread_view view;
    struct last_stack seen;
    pid_t surveyed_pid; /* the process that `stacks` are of */
    VEC(struct stack_in_use) stacks;
};

void stack_checker_finish(struct stack_checker *checker);
/* NULL if the thread has gone. */
const struct thread_view *stack_checker_view(struct stack_checker *checker,
                                             const struct process *process, pid_t tid);
/* The view of a thread as it was when its stack was copied. */
const struct thread_view *stack_checker_view_copy(struct stack_checker *checker,
                                                  const struct process *process, pid_t tid,
                                                  const struct stack_copy *copy);
/* The view of the thread that runs on the fiber's stack, or NULL. */
const struct thread_view *stack_checker_view_fiber(struct stack_checker *checker,
                                                   const struct process *process,
                                                   const struct fiber *fiber, pid_t likely_tid);
/* Gives `last_stack` what the last view showed. */
void stack_checker_share(struct stack_checker *checker, const struct process *process,
                         struct last_stack *last_stack);

/* The quick check: false if the call's return address is certainly no longer in its place. */
bool call_keeps_its_frame(const struct process *process, const struct pd_call *call);
/* The full check. It also fills `last_stack`. */
enum call_verdict stack_checker_judge(struct stack_checker *checker, const struct process *process,
                                      const struct pd_call *call, struct last_stack *last_stack);
/* The same for a span, which has no frame: it is left only by a fiber that has ended. */
enum call_verdict stack_checker_judge_span(struct stack_checker *checker,
                                           const struct process *process,
                                           const struct pd_call *span,
                                           struct last_stack *last_stack);

/* Judges a call by the function that is running in its frame, which is `owner`. */
enum call_verdict judge_owner(struct live_rows *live_rows, const struct space *space,
                              const struct pd_call *call, const struct raw_frame *owner,
                              bool innermost);

/* The start of the function that a frame is in. False if that is not known. */
bool frame_function(const struct space *space, const struct raw_frame *frame, bool innermost,
                    struct instance *function);
