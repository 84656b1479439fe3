/*
 * scenes SCENE sleep|spin main|thread
 *
 * Calls `watched`, and then comes to rest in some relation to that call. Prints the thread and the
 * place of the call's return address, having checked that the address is still there.
 */
#define _GNU_SOURCE 1
#include "target.h"

#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <ucontext.h>

enum {
    SIDE_STACK_BYTES = 32 * 1024,
    PADDING_BYTES = 16 * 1024, /* more than `rest` and the loader use */
    POOL_THREADS = 500,
};

static const char *scene;
static bool spins;
static void **slot;
static void *return_address;
static sigjmp_buf escape;
static ucontext_t first_context, second_context;

PROBED static void rest(void)
{
    MUST(!slot || *slot == return_address);
    target_tell("tid", gettid());
    target_tell("slot", (int64_t)slot);
    fflush(stdout);
    for (;;) {
        if (spins)
            target_spin(MS);
        else
            pause();
    }
}

PROBED static void watched(void (*inner)(void))
{
    slot = (void **)__builtin_dwarf_cfa() - 1;
    return_address = *slot;
    inner();
    KEEP(0);
}

/* Calls `watched` so far down the stack that resting nearer the top does not overwrite it. */
PROBED static void watched_far_down(void (*inner)(void))
{
    char padding[PADDING_BYTES];
    KEEP(padding);
    watched(inner);
    KEEP(0);
}

PROBED static void jump_out(void)
{
    siglongjmp(escape, 1);
}

PROBED static void rest_below_buffer(size_t size)
{
    KEEP(alloca(size));
    rest();
    KEEP(0);
}

PROBED static void recurse(int levels)
{
    char padding[100];
    KEEP(padding);
    if (levels > 0)
        recurse(levels - 1);
    else
        rest();
    KEEP(0);
}

PROBED static void recurse_deeply(void)
{
    recurse(1000);
    KEEP(0);
}

/* With both of these, the compiler describes the frame by expressions. */
PROBED static void rest_realigned(void)
{
    _Alignas(128) char aligned[128];
    KEEP(aligned);
    KEEP(alloca(strlen(scene)));
    rest();
    KEEP(0);
}

/* It has a frame pointer and no unwind table. */
void without_table(void (*inner)(void));
__asm__(".text; .type without_table, @function; without_table:"
        "push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret;"
        ".size without_table, . - without_table");

/* It has neither. */
void without_anything(void (*inner)(void));
__asm__(".text; .type without_anything, @function; without_anything:"
        "push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret;"
        ".size without_anything, . - without_anything");

PROBED static void rest_without_table(void)
{
    without_table(rest);
    KEEP(0);
}

PROBED static void rest_without_anything(void)
{
    without_anything(rest);
    KEEP(0);
}

PROBED static void yield(void)
{
    swapcontext(&second_context, &first_context);
}

PROBED static void yield_inside(void)
{
    watched(yield);
    KEEP(0);
}

PROBED static void rest_inside(void)
{
    watched(rest);
    KEEP(0);
}

PROBED static void rest_after_jump(void)
{
    if (!sigsetjmp(escape, 1))
        watched_far_down(jump_out);
    rest();
    KEEP(0);
}

PROBED static void run_coroutine(void)
{
    swapcontext(&first_context, &second_context);
    KEEP(0);
}

static void make_coroutine(void (*body)(void), void *stack)
{
    getcontext(&second_context);
    second_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIDE_STACK_BYTES};
    makecontext(&second_context, body, 0);
}

static void (*signal_action)(void);

PROBED static void on_signal(int number)
{
    signal_action();
    KEEP(number);
}

PROBED static void raise_signal(void)
{
    raise(SIGUSR1);
    KEEP(0);
}

PROBED static void jump_from_inside(void)
{
    watched(jump_out);
    KEEP(0);
}

static void handle_signal(void (*action)(void), void *stack)
{
    signal_action = action;
    MUST(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIDE_STACK_BYTES}, NULL) == 0);
    struct sigaction handler = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    MUST(sigaction(SIGUSR1, &handler, NULL) == 0);
}

static bool is(const char *name)
{
    return strncmp(scene, name, strlen(name)) == 0;
}

/* The scenes that end in "/array" have their second stack inside the first. */
PROBED static void play_with_second_stack(void)
{
    char array[SIDE_STACK_BYTES];
    void *heap = malloc(SIDE_STACK_BYTES);
    void *stack = strstr(scene, "/array") ? array : heap;
    if (is("coroutine-waits")) {
        make_coroutine(yield_inside, stack);
        run_coroutine();
    } else if (is("coroutine-runs")) {
        make_coroutine(rest_inside, stack);
        run_coroutine();
    } else if (is("coroutine-jumped")) {
        make_coroutine(rest_after_jump, stack);
        run_coroutine();
    } else if (is("coroutine-called")) {
        make_coroutine(rest, stack);
        watched(run_coroutine);
    } else if (is("signal-interrupts")) {
        handle_signal(rest, stack);
        watched(raise_signal);
    } else if (is("signal-after-jump")) {
        handle_signal(rest, stack);
        if (!sigsetjmp(escape, 1))
            watched_far_down(jump_out);
        raise_signal();
    } else if (is("signal-jumped")) {
        handle_signal(jump_from_inside, stack);
        if (!sigsetjmp(escape, 1))
            raise_signal();
    }
    rest();
    free(heap);
}

PROBED static void hot_leaf(void)
{
    for (int i = 0; i < 300000; i++)
        KEEP(i);
}

PROBED static void warm_leaf(void)
{
    for (int i = 0; i < 60000; i++)
        KEEP(i);
}

PROBED static void handle_job(void)
{
    DTRACE_PROBE(scenes, job);
    hot_leaf();
    warm_leaf();
    KEEP(0);
}

PROBED static void wait_for_job(void)
{
    pause();
    KEEP(0);
}

PROBED static void *pool_thread(void *unused)
{
    for (;;)
        wait_for_job();
    return unused;
}

PROBED static void serve(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_t thread;
    for (int i = 0; i < POOL_THREADS; i++)
        MUST(pthread_create(&thread, &small, pool_thread, NULL) == 0);
    if (!spins)
        rest();
    printf("tid=%d\nslot=0\n", gettid());
    fflush(stdout);
    for (;;)
        handle_job();
}

PROBED static void *play(void *unused)
{
    if (is("inside")) {
        watched(rest);
    } else if (is("recursion")) {
        watched(recurse_deeply);
    } else if (is("realigned")) {
        watched(rest_realigned);
    } else if (is("no-table")) {
        watched(rest_without_table);
    } else if (is("no-way-up")) {
        watched(rest_without_anything);
    } else if (is("jumped")) {
        if (!sigsetjmp(escape, 1))
            watched_far_down(jump_out);
        rest_below_buffer(is("jumped-buffer") ? 2 * PADDING_BYTES : 1);
    } else if (is("pool")) {
        serve();
    } else {
        play_with_second_stack();
    }
    KEEP(0);
    return unused;
}

int main(int argc, char **argv)
{
    MUST(argc == 4);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    scene = argv[1];
    spins = strcmp(argv[2], "spin") == 0;
    pthread_t thread;
    if (strcmp(argv[3], "main") == 0)
        play(NULL);
    MUST(pthread_create(&thread, NULL, play, NULL) == 0);
    return pthread_join(thread, NULL);
}
