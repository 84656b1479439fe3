/* Go. Its fibers are goroutines, whose record is `struct g`. The head of that is the same from
 * Go 1.17 on. */
#include "collectors/proc/task.h"
#include "collectors/runtimes/runtime.h"

#include <string.h>

enum {
    /* Words of struct g. */
    G_STACK_LOW = 0,
    G_STACK_HIGH = 1,
    G_THREAD = 6,
    G_SCHED_SP = 7,
    G_SCHED_PC = 8,

    /* One of these bytes counts how often the goroutine has stopped running; which one depends on
     * the version. The others are flags of 0 or 1, which the garbage collector can change, and
     * times that change only if the goroutine has run. */
    G_SWITCHES_FROM = 184,
    G_SWITCHES_TO = 216,
};

_Static_assert(G_SWITCHES_TO <= FIBER_RECORD_WORDS * sizeof(uint64_t), "all of that is read");

static uint64_t find_goroutines(const struct space *space)
{
    uint64_t variable = 0;
    if (!image_variable(space->modules[0].image, "runtime.allgs", &variable))
        return 0;
    return variable + space->modules[0].bias;
}

static void list_goroutines(uint64_t list_address, pid_t tid, size_t most,
                            struct addresses *goroutines)
{
    struct {
        uint64_t items, count;
    } all;
    if (!list_address || task_memory_read(tid, list_address, &all, sizeof all) != sizeof all)
        return;
    size_t count = MIN(all.count, most);
    uint64_t *items = xcalloc(count, sizeof *items);
    count = task_memory_read(tid, all.items, items, count * sizeof *items) / sizeof *items;
    for (size_t i = 0; i < count; i++)
        vec_push(goroutines, items[i]);
    free(items);
}

static struct fiber decode_goroutine(const uint64_t record[FIBER_RECORD_WORDS])
{
    const uint8_t *bytes = (const uint8_t *)record;
    uint64_t switches = 0;
    for (size_t i = G_SWITCHES_FROM; i < G_SWITCHES_TO; i++)
        switches = switches * 257 + (bytes[i] > 1 ? bytes[i] : 0);
    return (struct fiber){record[G_STACK_LOW], record[G_STACK_HIGH], record[G_SCHED_SP],
                          record[G_SCHED_PC],  record[G_THREAD],     switches};
}

static uint64_t running_goroutine(const struct thread_view *view)
{
    return image_is_go(view->space->modules[0].image) ? view->fiber : 0;
}

static bool goroutine_has_ended(const struct stack *stack)
{
    const char *innermost = stack->count ? stack->items[0]->function : NULL;
    return innermost && strcmp(innermost, "runtime.goexit1") == 0;
}

static const struct fiber_support goroutines = {
    .find_list = find_goroutines,
    .list = list_goroutines,
    .decode = decode_goroutine,
    .running = running_goroutine,
    .has_ended = goroutine_has_ended,
};

/* A function that has recovered from a panic calls this first. */
static const struct passage_function passages[] = {{"runtime.deferreturn", PASSAGE_RECOVER}, {0}};

const struct runtime go_runtime = {
    .fits = image_is_go,
    .trampoline_refusal = "--returns trampoline would crash a Go program, which moves its stacks: "
                          "leave the option out",
    .passages = passages,
    .certain_passages = PASSAGE_RECOVER,
    .fibers = &goroutines,
};
