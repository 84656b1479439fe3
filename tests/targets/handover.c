/*
 * Each line starts a thread with a small stack, which resumes a coroutine whose stack is close
 * by. The thread ends when the coroutine yields inside travel(); after "hang" it never does.
 */
#include "target.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    STACK_BYTES = 256 * 1024,
    PAGE_BYTES = 4096,
};

static ucontext_t coroutine, resumer;
static bool hanging;

PROBED void travel(void)
{
    swapcontext(&coroutine, &resumer);
    while (hanging)
        pause();
}

static void body(void)
{
    for (;;)
        travel();
}

static void *resume(void *unused)
{
    swapcontext(&resumer, &coroutine);
    return unused;
}

int main(void)
{
    char *memory = mmap(NULL, 2 * STACK_BYTES + PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(memory != MAP_FAILED && mprotect(memory + STACK_BYTES, PAGE_BYTES, PROT_NONE) == 0);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = memory, .ss_size = STACK_BYTES};
    makecontext(&coroutine, body, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory + STACK_BYTES + PAGE_BYTES, STACK_BYTES);

    for (const char *line = target_next(); line; line = target_next()) {
        pthread_t thread;
        hanging = target_asks(line, "hang");
        MUST(pthread_create(&thread, &attributes, resume, NULL) == 0);
        if (!hanging)
            pthread_join(thread, NULL);
    }
    return 0;
}
