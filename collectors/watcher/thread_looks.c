#include "collectors/watcher/thread_looks.h"

#include "base/clock.h"
#include "collectors/maps/lookups.h"
#include "collectors/maps/stack_copies.h"
#include "collectors/runtimes/fibers.h"
#include "collectors/target/processes.h"
#include "collectors/watcher/strand_proofs.h"

/* A thread that is on a CPU meets a timer within this time. */
#define TICK_NS (11 * NS_PER_MS)
#define REVIEW_NS (5 * NS_PER_MS)
/* A blocked thread with calls is looked at after this long, and then every second, for its state.
 */
#define FIRST_STATE_NS (100 * NS_PER_MS)

struct watched_thread {
    pid_t pid, tid;
    int64_t looked_ns;
    int64_t due_ns;
    int64_t resting_since_ns; /* it has not run since then, or else a sample would say so; or 0 */
    uint64_t fiber;           /* that it was running */
    bool has_new_calls;       /* which were handed over since it was last looked at */
};

void thread_looks_finish(struct thread_looks *looks)
{
    table_finish_freeing(&looks->by_tid);
}

static struct watched_thread *thread_get(struct thread_looks *looks, pid_t pid, pid_t tid)
{
    struct watched_thread *thread = table_get(&looks->by_tid, (uint64_t)tid);
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        table_put(&looks->by_tid, (uint64_t)tid, thread);
    }
    thread->pid = pid;
    thread->tid = tid;
    return thread;
}

void thread_looks_expect(struct thread_looks *looks, pid_t pid, pid_t tid)
{
    struct watched_thread *thread = thread_get(looks, pid, tid);
    int64_t due_ns = clock_monotonic_ns() + looks->period_ns;
    if (!thread->due_ns || due_ns < thread->due_ns)
        thread->due_ns = due_ns;
    thread->resting_since_ns = 0;
    thread->has_new_calls = true;
}

/* The fiber whose stack the thread is on, or 0. */
static uint64_t fiber_of(const struct process *process, const struct thread_view *view,
                         uint64_t *stack_top)
{
    struct fiber head;
    const struct fiber_support *fibers = fibers_of(process);
    uint64_t address = fibers ? fibers->running(view) : 0;
    if (!address || !fiber_read(process, address, &head) || view->stack_pointer < head.stack_low ||
        view->stack_pointer >= head.stack_high)
        return 0;
    *stack_top = head.stack_high;
    return address;
}

static void take_view(struct watcher_handles *handles, struct thread_looks *looks,
                      struct watched_thread *thread, const struct thread_view *view,
                      struct look look)
{
    look.frames = view->frames;
    look.count = view->depth;
    look.complete = view->complete;
    look.state = look.state ? look.state : view->state;
    look.previous_ns = thread->looked_ns;
    thread->looked_ns = look.at_ns;
    thread->has_new_calls = false;
    uint64_t stack_top = 0;
    thread->fiber = fiber_of(look.process, view, &stack_top);
    struct strand *strand = strands_get(looks->strands, look.process, thread->tid, thread->fiber);
    strand->tid = thread->tid;
    strand->stack_top = stack_top;
    strands_look(handles, looks->strands, strand, &look);
}

static const char *state_of(const struct pd_sample *sample)
{
    enum {
        TASK_UNINTERRUPTIBLE = 2
    };
    if (!sample->state)
        return "running";
    return sample->state & TASK_UNINTERRUPTIBLE ? "disk wait" : "sleeping";
}

void thread_looks_on_sample(struct watcher_handles *handles, struct thread_looks *looks,
                            const struct pd_sample *sample)
{
    const struct process *process = processes_get(handles->target, (pid_t)sample->pid);
    if (!process || !process->space)
        return;
    struct watched_thread *thread = thread_get(looks, process->pid, (pid_t)sample->tid);
    int64_t at_ns = (int64_t)sample->at_ns;
    thread->due_ns = at_ns + looks->period_ns + TICK_NS;
    thread->resting_since_ns = 0;
    struct stack_copy copy =
        stack_copy_of((const uint64_t *)sample->registers, sample + 1, sample->stack_bytes);
    struct stack_checker checker = {.live_rows = handles->live_rows};
    const struct thread_view *view = stack_checker_view_copy(&checker, process, thread->tid, &copy);
    if (view->has_stack)
        take_view(handles, looks, thread, view,
                  (struct look){
                      .process = process,
                      .state = state_of(sample),
                      .at_ns = at_ns,
                      .still_since_ns = at_ns,
                  });
    stack_checker_finish(&checker);
}

/* False if the thread has gone. */
static bool look_where_it_lies(struct watcher_handles *handles, struct thread_looks *looks,
                               struct watched_thread *thread, const struct process *process)
{
    struct stack_checker checker = {.live_rows = handles->live_rows};
    int64_t at_ns = clock_monotonic_ns();
    const struct thread_view *view = stack_checker_view(&checker, process, thread->tid);
    int64_t active_ns = maps_last_active_ns(handles->maps, thread->tid);
    bool is_resting = view && view->was_parked && active_ns < at_ns;
    if (view && view->has_stack)
        take_view(handles, looks, thread, view,
                  (struct look){
                      .process = process,
                      .at_ns = at_ns,
                      .still_since_ns = is_resting && active_ns ? active_ns : at_ns,
                  });
    thread->resting_since_ns = is_resting ? at_ns : 0;
    thread->due_ns = at_ns + (is_resting ? NS_PER_S : looks->period_ns);
    stack_checker_finish(&checker);
    return view != NULL;
}

/* False if the thread has gone. */
static bool look_if_due(struct watcher_handles *handles, struct thread_looks *looks,
                        struct watched_thread *thread, const struct process *process,
                        int64_t now_ns)
{
    if (now_ns < thread->due_ns)
        return true;
    /* Its last sample may have been taken as it blocked. */
    if (thread->resting_since_ns || thread->has_new_calls ||
        maps_last_active_ns(handles->maps, thread->tid) != thread->looked_ns)
        return look_where_it_lies(handles, looks, thread, process);
    thread->resting_since_ns = thread->looked_ns;
    thread->due_ns = thread->looked_ns + FIRST_STATE_NS;
    return true;
}

/* Returns whether the thread is still of interest. */
static bool review(struct watcher_handles *handles, struct thread_looks *looks,
                   struct watched_thread *thread, int64_t now_ns, bool may_look)
{
    const struct process *process = processes_get(handles->target, thread->pid);
    if (!process)
        return false;
    bool is_alive = !may_look || look_if_due(handles, looks, thread, process, now_ns);
    struct strand *own = strands_find(looks->strands, process->exec_id, thread->tid, 0);
    if (!is_alive) {
        if (own)
            strand_settle(handles, own);
        if (own)
            strand_end_from(handles, own, 0, ENDED_WITH_STRAND);
        return false;
    }
    if (!thread->resting_since_ns)
        return true;
    struct strand *strand =
        thread->fiber ? strands_find(looks->strands, process->exec_id, 0, thread->fiber) : own;
    if (strand)
        strand_prove_still(strand, thread->resting_since_ns, now_ns - TICK_NS);
    return (strand && strand->calls.count) || (own && own->calls.count);
}

void thread_looks_review(struct watcher_handles *handles, struct thread_looks *looks,
                         int64_t now_ns)
{
    VEC(uint64_t) done = {0};
    int64_t until_ns = clock_monotonic_ns() + REVIEW_NS;
    table_each(entry, &looks->by_tid) {
        struct watched_thread *thread = entry->value;
        bool may_look = now_ns >= thread->due_ns && clock_monotonic_ns() < until_ns &&
                        !maps_alarm_is_raised(handles->maps);
        if (!review(handles, looks, thread, now_ns, may_look))
            vec_push(&done, entry->key);
    }
    vec_each(tid, &done)
        free(table_remove(&looks->by_tid, *tid));
    vec_finish(&done);
}
