/* Finding out whether a call that has not returned is really under way, and what it is doing. */
#pragma once

#include "collectors/attach/probed.h"
#include "collectors/attach/processes.h"
#include "collectors/poll/goroutines.h"
#include "collectors/stacks/inspect.h"

/* What was last seen of the thread or goroutine that a call is on. */
struct whereabouts {
    struct arena *arena; /* holds the stack; NULL if there is none */
    struct stack stack;
    const char *state;
};

struct whereabouts whereabouts_of(struct engine *engine, const struct process *process,
                                  const char *state, const struct raw_frame *frames, size_t count);
void whereabouts_clear(struct whereabouts *whereabouts);

/* The part of a stack that a thread was seen to be using. */
struct stack_in_use {
    pid_t tid;
    uint64_t low, high;
};

/* Looks at one thread after another, and at each once however many calls it has open. */
struct lookout {
    struct engine *engine;
    pid_t tid;
    bool found;
    struct thread_view view;
    struct whereabouts seen;
    pid_t surveyed_pid; /* the process that `stacks` are of */
    VEC(struct stack_in_use) stacks;
};

void lookout_finish(struct lookout *lookout);
/* NULL if the thread has gone. */
const struct thread_view *lookout_view(struct lookout *lookout, const struct process *process,
                                       pid_t tid);
/* The view of a thread as it was when its stack was copied. */
const struct thread_view *lookout_view_copy(struct lookout *lookout, const struct process *process,
                                            pid_t tid, const struct stack_copy *copy);
/* The view of the thread that runs on the goroutine's stack, or NULL. */
const struct thread_view *lookout_view_goroutine(struct lookout *lookout,
                                                 const struct process *process,
                                                 const struct goroutine *goroutine,
                                                 pid_t likely_tid);
/* Gives `whereabouts` what the last view showed. */
void lookout_share(struct lookout *lookout, const struct process *process,
                   struct whereabouts *whereabouts);

/* The quick check: false if the call's return address is certainly no longer in its place. */
bool call_keeps_its_frame(const struct process *process, const struct pd_call *call);
/* The full check. It also fills `whereabouts`. */
enum call_verdict lookout_judge(struct lookout *lookout, const struct process *process,
                                const struct pd_call *call, struct whereabouts *whereabouts);
/* The same for a span, which has no frame: it is left only by a goroutine that has ended. */
enum call_verdict lookout_judge_span(struct lookout *lookout, const struct process *process,
                                     const struct pd_call *span, struct whereabouts *whereabouts);

/* Judges a call by the function that is running in its frame, which is `owner`. */
enum call_verdict judge_owner(struct engine *engine, const struct space *space,
                              const struct pd_call *call, const struct raw_frame *owner,
                              bool innermost);

/* The start of the function that a frame is in. False if that is not known. */
bool frame_function(const struct space *space, const struct raw_frame *frame, bool innermost,
                    struct instance *function);
