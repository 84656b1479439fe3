/* Go. Its fibers are goroutines, whose record is `struct g`. The head of that is the same from
 * Go 1.17 on. */
#include "collectors/proc/task.h"
#include "collectors/runtimes/runtime.h"
#include "snapshot/why.h"

#include <string.h>

enum {
    /* Words of struct g. */
    G_STACK_LOW = 0,
    G_STACK_HIGH = 1,
    G_THREAD = 6,
    G_SCHED_SP = 7,
    G_SCHED_PC = 8,
    /* The id follows it. Some versions have both one word later, and a pointer or 0 here. */
    G_STATUS = 18,
    STATUS_MASK = 0xfff, /* the next bit is the garbage collector's */
    STATUS_RUNNABLE = 1,

    /* The record of a wait for a lock, struct sudog, starts with its goroutine. */
    SUDOG_ADDRESS = 3,
    /* That of a wait for the network, struct pollDesc, has the goroutine in a later word. */
    POLL_DESCRIPTOR = 1,
    POLL_WAITERS_FROM = 2,
    WAIT_RECORD_WORDS = 7,
    /* The parking functions have such a record's address in this much of the stack. */
    PARKING_STACK_WORDS = 32,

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
    size_t status = record[G_STATUS] && record[G_STATUS] <= UINT16_MAX ? G_STATUS : G_STATUS + 1;
    return (struct fiber){
        .stack_low = record[G_STACK_LOW],
        .stack_high = record[G_STACK_HIGH],
        .saved_stack_pointer = record[G_SCHED_SP],
        .saved_pc = record[G_SCHED_PC],
        .thread = record[G_THREAD],
        .switches = switches,
        .id = (int64_t)(record[status + 1] & INT64_MAX),
        .is_ready = (record[status] & STATUS_MASK) == STATUS_RUNNABLE,
    };
}

static struct park_subject subject_in(const uint64_t *record, uint64_t goroutine, bool is_lock)
{
    struct park_subject subject = {.descriptor = -1};
    /* A mutex's semaphore follows its 32-bit state. */
    if (is_lock && record[0] == goroutine && record[SUDOG_ADDRESS] > MACHINE_PAGE)
        subject.lock = record[SUDOG_ADDRESS] - sizeof(int32_t);
    for (size_t i = POLL_WAITERS_FROM; !is_lock && i < WAIT_RECORD_WORDS; i++)
        if (record[i] == goroutine && record[0] != goroutine && record[POLL_DESCRIPTOR] &&
            record[POLL_DESCRIPTOR] <= INT32_MAX)
            subject.descriptor = (int)record[POLL_DESCRIPTOR];
    return subject;
}

static struct park_subject goroutine_parked_on(pid_t tid, uint64_t address,
                                               const struct fiber *fiber, const char *reason)
{
    struct park_subject subject = {.descriptor = -1};
    bool is_lock = strcmp(reason, REASON_MUTEX) == 0;
    uint64_t stack[PARKING_STACK_WORDS] = {0};
    if (is_lock || strcmp(reason, REASON_NETWORK) == 0)
        task_memory_read(tid, fiber->saved_stack_pointer, stack, sizeof stack);
    for (size_t i = 0; i < COUNT_OF(stack) && !subject.lock && subject.descriptor < 0; i++) {
        uint64_t record[WAIT_RECORD_WORDS];
        bool may_be_record = stack[i] > MACHINE_PAGE && stack[i] % sizeof *record == 0 &&
                             (stack[i] < fiber->stack_low || stack[i] >= fiber->stack_high);
        if (may_be_record &&
            task_memory_read(tid, stack[i], record, sizeof record) == sizeof record)
            subject = subject_in(record, address, is_lock);
    }
    return subject;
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
    .parked_on = goroutine_parked_on,
    .ready_function = "runtime.ready",
};

static const struct wait_function waits[] = {
    {"*sync.runtime_Semacquire*Mutex*", REASON_MUTEX},
    {"*sync.(\\*Mutex).*", REASON_MUTEX},
    {"sync.(\\*RWMutex).*", REASON_MUTEX},
    {"runtime.chansend*", REASON_CHANNEL},
    {"runtime.chanrecv*", REASON_CHANNEL},
    {"runtime.selectgo", REASON_CHANNEL},
    {"runtime.block", REASON_CHANNEL},
    {"runtime.netpollblock", REASON_NETWORK},
    {"time.Sleep", REASON_SLEEP},
    {"sync.(\\*Cond).Wait", REASON_CONDITION},
    {"sync.(\\*WaitGroup).Wait", REASON_CONDITION},
    {"runtime.gc*", REASON_COLLECTOR},
    {"runtime.GC", REASON_COLLECTOR},
    {0},
};

/* A function that has recovered from a panic calls this first. */
static const struct passage_function passages[] = {{"runtime.deferreturn", PASSAGE_RECOVER}, {0}};

const struct runtime go_runtime = {
    .fits = image_is_go,
    .trampoline_refusal = "--returns trampoline would crash a Go program, which moves its stacks: "
                          "leave the option out",
    .passages = passages,
    .certain_passages = PASSAGE_RECOVER,
    .waits = waits,
    .fibers = &goroutines,
};
