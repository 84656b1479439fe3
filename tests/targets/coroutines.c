/*
 * Two coroutines yield inside yielding(), and the target is ready while both are suspended. Then
 * the first resumes on the main thread and the second on another. They switch by swapcontext(), or
 * with -DOWN_SWITCH by the code in coroutines_switch.S.
 */
#include "target.h"

#include <pthread.h>
#include <ucontext.h>

enum {
    STACK_BYTES = 256 * 1024
};

#ifdef OWN_SWITCH
struct context {
    void *stack_pointer;
};

void switch_context(struct context *from, struct context *to);

static void prepare(struct context *context, char *stack, void (*start)(void))
{
    enum {
        SAVED_REGISTERS = 6
    };
    uintptr_t *return_slot = (uintptr_t *)(stack + STACK_BYTES) - 2;

    *return_slot = (uintptr_t)start;
    context->stack_pointer = return_slot - SAVED_REGISTERS;
}
#else
struct context {
    ucontext_t saved;
};

INLINED void switch_context(struct context *from, struct context *to)
{
    swapcontext(&from->saved, &to->saved);
}

static void prepare(struct context *context, char *stack, void (*start)(void))
{
    getcontext(&context->saved);
    context->saved.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&context->saved, start, 0);
}
#endif

struct coroutine {
    _Alignas(16) char stack[STACK_BYTES];
    struct context own, resumer;
};

static struct coroutine coroutines[2];
static struct coroutine *current;
static struct bounds bounds;
static int finished;

PROBED void yielding(struct coroutine *self)
{
    TIMED(bounds.inside_ns, switch_context(&self->own, &self->resumer));
}

static void body(void)
{
    struct coroutine *self = current;

    TIMED(bounds.outside_ns, yielding(self));
    finished++;
    switch_context(&self->own, &self->resumer);
}

static void *resume(void *coroutine)
{
    current = coroutine;
    switch_context(&current->resumer, &current->own);
    return NULL;
}

int main(void)
{
    while (target_next()) {
        pthread_t thread;

        for (int i = 0; i < 2; i++) {
            prepare(&coroutines[i].own, coroutines[i].stack, body);
            resume(&coroutines[i]);
            target_sleep(5 * MS);
        }
        target_next();
        resume(&coroutines[0]);
        MUST(pthread_create(&thread, NULL, resume, &coroutines[1]) == 0);
        pthread_join(thread, NULL);
        target_tell("finished", finished);
        target_tell_bounds("yielding", bounds);
    }
    return 0;
}
