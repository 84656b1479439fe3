#include "collectors/why/mutexes.h"

#include "base/clock.h"
#include "base/table.h"
#include "collectors/proc/task.h"

/* Most waits for a lock are over sooner, so those are not looked into. */
#define SETTLED_NS (20 * NS_PER_MS)

enum {
    LOCKED_WITH_WAITERS = 2,
    KIND_BITS = 0x3ff,

    /* The arguments of futex(). */
    FUTEX_ADDRESS = 0,
    FUTEX_OPERATION = 1,
    FUTEX_TIMEOUT = 3,
};

/* The start of glibc's pthread_mutex_t. */
struct mutex_head {
    uint32_t lock, count, owner, users, kind;
};

pid_t mutex_owner(const struct pd_thread_state *waiter)
{
    int operation = (int)waiter->arguments[FUTEX_OPERATION] & FUTEX_CMD_MASK;
    bool inherits_priority = operation == FUTEX_LOCK_PI;
    bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    struct mutex_head head;
    if (waiter->state != PD_BLOCKED || waiter->syscall != __NR_futex ||
        !(inherits_priority || waits) || !pd_is_lock_wait(waiter->arguments) ||
        task_memory_read((pid_t)waiter->tid, waiter->arguments[FUTEX_ADDRESS], &head,
                         sizeof head) != sizeof head)
        return 0;
    /* Robust mutexes, and musl's that check their owner, have it in the futex itself. */
    if (inherits_priority || head.lock & FUTEX_WAITERS)
        return (pid_t)(head.lock & FUTEX_TID_MASK);
    bool is_mutex = head.lock == LOCKED_WITH_WAITERS && head.users && head.users <= UINT16_MAX &&
                    head.kind <= KIND_BITS;
    return is_mutex ? (pid_t)(head.owner & FUTEX_TID_MASK) : 0;
}

const struct pd_thread_state *mutex_holder(const struct thread_states *threads,
                                           const struct pd_thread_state *waiter, pid_t owner)
{
    const struct pd_thread_state *holder = thread_states_find(threads, owner);
    if (holder && holder->own_tid == holder->tid && holder->pid == waiter->pid)
        return holder;
    bool is_shared = !(waiter->arguments[FUTEX_OPERATION] & FUTEX_PRIVATE_FLAG);
    holder = NULL;
    vec_each(thread, threads)
        if (owner && thread->own_tid == (uint32_t)owner &&
            (thread->pid == waiter->pid || (is_shared && !holder)))
            holder = thread;
    return holder;
}

/* A thread in the graph of who waits for whom. */
struct node {
    struct node *next;
    pid_t tid;
    uint64_t switches;
    size_t walk; /* the number of the one that came here first */
};

static struct node *graph_of(const struct thread_states *threads)
{
    struct node *nodes = xcalloc(threads->count + 1, sizeof *nodes);
    int64_t now_ns = clock_monotonic_ns();
    for (size_t i = 0; i < threads->count; i++) {
        const struct pd_thread_state *thread = &threads->items[i];
        bool is_for_good =
            !thread->arguments[FUTEX_TIMEOUT] && now_ns - (int64_t)thread->since_ns >= SETTLED_NS;
        pid_t owner = is_for_good ? mutex_owner(thread) : 0;
        const struct pd_thread_state *holder = owner ? mutex_holder(threads, thread, owner) : NULL;
        nodes[i] = (struct node){holder ? &nodes[holder - threads->items] : NULL,
                                 (pid_t)thread->tid, .switches = thread->switches};
    }
    return nodes;
}

static bool has_lain_still(const struct node *first, const struct thread_states *later)
{
    const struct node *node = first;
    do {
        const struct pd_thread_state *thread = thread_states_find(later, node->tid);
        if (!thread || thread->state != PD_BLOCKED || thread->switches != node->switches)
            return false;
        node = node->next;
    } while (node != first);
    return true;
}

/* It starts with its lowest id, so that it is the same in every snapshot. */
static struct circle circle_of(const struct node *member)
{
    const struct node *first = member;
    for (const struct node *node = member->next; node != member; node = node->next)
        first = node->tid < first->tid ? node : first;
    struct circle circle = {0};
    for (const struct node *node = first; !circle.count || node != first; node = node->next)
        vec_push(&circle, node->tid);
    return circle;
}

struct circles mutex_circles(const struct maps *maps, struct thread_states *threads)
{
    struct node *nodes = graph_of(threads);
    VEC(const struct node *) suspects = {0};
    for (size_t walk = 1; walk <= threads->count; walk++) {
        struct node *node = &nodes[walk - 1];
        for (; node && !node->walk; node = node->next)
            node->walk = walk;
        if (node && node->walk == walk)
            vec_push(&suspects, node);
    }
    if (suspects.count)
        thread_states_read(maps, threads);
    struct circles circles = {0};
    vec_each(suspect, &suspects)
        if (has_lain_still(*suspect, threads))
            vec_push(&circles, circle_of(*suspect));
    vec_finish(&suspects);
    free(nodes);
    return circles;
}

void circles_finish(struct circles *circles)
{
    vec_each(circle, circles)
        vec_finish(circle);
    vec_finish(circles);
}
