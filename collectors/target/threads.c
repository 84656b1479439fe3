#include "collectors/target/threads.h"

#include "base/clock.h"
#include "collectors/maps/cells.h"
#include "collectors/proc/task.h"
#include "collectors/target/processes.h"
#include "snapshot/figures.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_ENDED_LISTED = 200,
    MOST_UNSETTLED = 2000,
    NAMES_READ_EACH_TIME = 32,
};

struct shares VEC_OF(struct thread_row);

struct known_thread {
    pid_t pid, tid;
    char name[16], process[16];
    int64_t started_ns, ended_ns; /* 0: before attach; not yet */
    int64_t named_ns;
    struct shares own;    /* what the kernel no longer holds, or never did */
    struct shares kernel; /* as last read */
};

struct threads {
    struct table by_tid; /* alive, or ended with their cells still in the kernel */
    size_t unsettled;
    bool recheck_due;
    VEC(struct known_thread *) ended; /* oldest first */
    struct known_thread earlier;      /* the sum of those no longer listed */
};

static void share_merge(struct thread_row *sum, const struct thread_row *share)
{
    sum->calls = count_add(sum->calls, share->calls);
    sum->completed = count_add(sum->completed, share->completed);
    sum->total_ns = count_add(sum->total_ns, share->total_ns);
    sum->self_ns = count_add(sum->self_ns, share->self_ns);
    sum->max_ns = MAX(sum->max_ns, share->max_ns);
}

static int compare_shares(const void *a, const void *b)
{
    return COMPARE(((const struct thread_row *)a)->row_id, ((const struct thread_row *)b)->row_id);
}

/* Leaves one share for each row, by ascending id. */
static void shares_compact(struct shares *shares)
{
    vec_sort(shares, compare_shares);
    size_t kept = 0;
    vec_each(share, shares) {
        if (kept && shares->items[kept - 1].row_id == share->row_id)
            share_merge(&shares->items[kept - 1], share);
        else
            shares->items[kept++] = *share;
    }
    shares->count = kept;
}

static void shares_append(struct shares *shares, const struct shares *more)
{
    vec_each(share, more)
        vec_push(shares, *share);
}

static void thread_free(struct known_thread *thread)
{
    vec_finish(&thread->own);
    vec_finish(&thread->kernel);
    free(thread);
}

struct threads *threads_create(void)
{
    struct threads *threads = xcalloc(1, sizeof *threads);
    snprintf(threads->earlier.name, sizeof threads->earlier.name, "earlier threads");
    return threads;
}

void threads_destroy(struct threads *threads)
{
    if (!threads)
        return;
    table_each(entry, &threads->by_tid)
        thread_free(entry->value);
    vec_each(thread, &threads->ended)
        thread_free(*thread);
    table_finish(&threads->by_tid);
    vec_finish(&threads->ended);
    vec_finish(&threads->earlier.own);
    free(threads);
}

static struct known_thread *thread_get(const struct target *target, pid_t tid)
{
    return table_get(&target->threads->by_tid, (uint64_t)tid);
}

static void set_name(char name[16], const char *text)
{
    snprintf(name, 16, "%.15s", text);
}

static struct known_thread *thread_add(struct target *target, pid_t pid, pid_t tid)
{
    struct known_thread *thread = xcalloc(1, sizeof *thread);
    const struct process *process = processes_get(target, pid);
    *thread = (struct known_thread){.pid = pid, .tid = tid};
    set_name(thread->process, process ? process->name : "");
    set_name(thread->name, thread->process);
    table_put(&target->threads->by_tid, (uint64_t)tid, thread);
    return thread;
}

static void thread_end(struct threads *threads, struct known_thread *thread, int64_t at_ns)
{
    threads->unsettled += !thread->ended_ns;
    if (!thread->ended_ns)
        thread->ended_ns = at_ns;
}

static bool exists(pid_t pid, pid_t tid)
{
    return tgkill(pid, tid, 0) == 0 || errno == EPERM;
}

static bool on_cell(void *context, pid_t tid, uint32_t row_id, const struct pd_cell *cell)
{
    struct target *target = context;
    const struct pd_row *row = maps_row(target->maps, row_id);
    struct known_thread *thread = row ? thread_get(target, tid) : NULL;
    if (row && !thread) {
        thread = thread_add(target, (pid_t)cell->pid, tid);
        if (!exists(thread->pid, thread->tid))
            thread_end(target->threads, thread, clock_monotonic_ns());
    }
    if (thread && !(row->flags & PD_ROW_HIDDEN) && cell->calls)
        vec_push(&thread->kernel,
                 (struct thread_row){row_id, (int64_t)cell->calls, (int64_t)cell->completed,
                                     (int64_t)cell->total_ns,
                                     MAX((int64_t)(cell->total_ns - cell->child_ns), 0),
                                     cell->completed ? (int64_t)cell->max_ns : UNKNOWN});
    return thread && !thread->ended_ns;
}

static int compare_endings(const void *a, const void *b)
{
    return COMPARE((*(struct known_thread *const *)a)->ended_ns,
                   (*(struct known_thread *const *)b)->ended_ns);
}

static void fold_oldest(struct threads *threads)
{
    vec_sort(&threads->ended, compare_endings);
    size_t extra = threads->ended.count - MIN(threads->ended.count, MOST_ENDED_LISTED);
    if (!extra)
        return;
    for (size_t i = 0; i < extra; i++) {
        shares_append(&threads->earlier.own, &threads->ended.items[i]->own);
        threads->earlier.ended_ns = threads->ended.items[i]->ended_ns;
        thread_free(threads->ended.items[i]);
    }
    shares_compact(&threads->earlier.own);
    threads->ended.count -= extra;
    memmove(threads->ended.items, threads->ended.items + extra,
            threads->ended.count * vec_item_size(&threads->ended));
}

/* Reads every thread's cells, and takes those of ended threads out of the kernel. */
static void read_cells(struct target *target)
{
    struct threads *threads = target->threads;
    table_each(entry, &threads->by_tid)
        ((struct known_thread *)entry->value)->kernel.count = 0;
    cells_each(target->maps, on_cell, target);
    size_t first = threads->ended.count;
    table_each(entry, &threads->by_tid) {
        struct known_thread *thread = entry->value;
        if (!thread->ended_ns)
            continue;
        shares_append(&thread->own, &thread->kernel);
        vec_finish(&thread->kernel);
        vec_push(&threads->ended, thread);
    }
    for (size_t i = first; i < threads->ended.count; i++)
        table_remove(&threads->by_tid, (uint64_t)threads->ended.items[i]->tid);
    threads->unsettled = 0;
    fold_oldest(threads);
}

void threads_add_process(struct target *target, const struct process *process)
{
    struct task_ids tids = {0};
    task_list(process->pid, &tids);
    vec_each(tid, &tids)
        if (!thread_get(target, *tid) && (*tid != process->pid || *tid == process->anchor_tid))
            thread_add(target, process->pid, *tid);
    vec_finish(&tids);
}

void threads_start(struct target *target, const struct process *process, pid_t tid,
                   const char *name, int64_t at_ns)
{
    struct known_thread *thread = thread_get(target, tid);
    if (thread && thread->ended_ns && thread->ended_ns < at_ns) {
        read_cells(target);
        thread = thread_get(target, tid);
    }
    if (!thread)
        thread = thread_add(target, process->pid, tid);
    thread->started_ns = at_ns;
    set_name(thread->name, name);
}

void threads_end(struct target *target, pid_t tid, const char *name, int64_t at_ns)
{
    struct known_thread *thread = thread_get(target, tid);
    if (!thread)
        return;
    set_name(thread->name, name);
    thread_end(target->threads, thread, at_ns);
}

void threads_end_process(struct target *target, pid_t pid)
{
    table_each(entry, &target->threads->by_tid)
        if (((struct known_thread *)entry->value)->pid == pid)
            thread_end(target->threads, entry->value, clock_monotonic_ns());
}

void threads_exec(struct target *target, const struct process *process)
{
    /* Whichever thread called exec is the main one now, and the only one. */
    threads_recheck(target);
    struct known_thread *thread = thread_get(target, process->pid);
    if (!thread || thread->ended_ns) {
        threads_start(target, process, process->pid, process->name, clock_monotonic_ns());
        thread = thread_get(target, process->pid);
    }
    set_name(thread->name, process->name);
    set_name(thread->process, process->name);
}

void threads_recheck(struct target *target)
{
    target->threads->recheck_due = true;
}

bool threads_is_alive(const struct target *target, pid_t pid, pid_t tid, int64_t at_ns)
{
    const struct known_thread *thread = thread_get(target, tid);
    if (thread && (thread->ended_ns > at_ns || thread->started_ns > at_ns))
        return false;
    /* A main thread that has ended stays, as a zombie, for as long as the others run. */
    const struct process *process = processes_get(target, pid);
    return exists(pid, tid) && !(tid == pid && process && process->anchor_tid != pid);
}

const char *threads_name(const struct target *target, pid_t tid)
{
    const struct known_thread *thread = thread_get(target, tid);
    return thread ? thread->name : "";
}

void threads_add_share(struct target *target, pid_t tid, struct thread_row share)
{
    struct known_thread *thread = thread_get(target, tid);
    for (size_t i = target->threads->ended.count; !thread && i-- > 0;)
        if (target->threads->ended.items[i]->tid == tid)
            thread = target->threads->ended.items[i];
    struct shares *own = thread ? &thread->own : &target->threads->earlier.own;
    vec_push(own, share);
    if (own->count == own->capacity)
        shares_compact(own);
}

void threads_count_call(struct target *target, pid_t tid, uint32_t row_id)
{
    threads_add_share(target, tid,
                      (struct thread_row){.row_id = row_id, .calls = 1, .max_ns = UNKNOWN});
}

void threads_maintain(struct target *target)
{
    if (target->threads->unsettled > MOST_UNSETTLED)
        read_cells(target);
}

void threads_refresh(struct target *target)
{
    /* A thread names itself soon after it starts, and seldom again. */
    struct threads *threads = target->threads;
    int64_t now_ns = clock_monotonic_ns();
    int64_t stale_ns = NS_PER_S / 2 * (int64_t)(1 + threads->by_tid.count / NAMES_READ_EACH_TIME);
    table_each(entry, &threads->by_tid) {
        struct known_thread *thread = entry->value;
        if (!thread->ended_ns && threads->recheck_due && !exists(thread->pid, thread->tid))
            thread_end(threads, thread, now_ns);
        if (thread->ended_ns || (thread->named_ns && now_ns - thread->named_ns < stale_ns))
            continue;
        char name[32];
        bool named = task_name_read(thread->pid, thread->tid, name, sizeof name);
        if (named)
            set_name(thread->name, name);
        if (named && thread->tid == thread->pid)
            set_name(thread->process, name);
        thread->named_ns = now_ns;
    }
    threads->recheck_due = false;
}

static struct thread thread_of(const struct target *target, struct arena *arena,
                               const struct known_thread *known)
{
    struct shares shares = {0};
    shares_append(&shares, &known->own);
    shares_append(&shares, &known->kernel);
    shares_compact(&shares);
    struct thread thread = {
        .pid = known->pid,
        .tid = known->tid,
        .name = arena_strdup(arena, known->name),
        .process = arena_strdup(arena, known->process),
        .started_at_ns = known->started_ns ? known->started_ns + target->wall_offset_ns : UNKNOWN,
        .ended_at_ns = known->ended_ns ? known->ended_ns + target->wall_offset_ns : UNKNOWN,
        .rows = {arena_copy_vec(arena, &shares), shares.count},
    };
    vec_finish(&shares);
    return thread;
}

static int compare_threads(const void *a, const void *b)
{
    const struct thread *left = a;
    const struct thread *right = b;
    return left->pid != right->pid ? COMPARE(left->pid, right->pid)
                                   : COMPARE(left->tid, right->tid);
}

void threads_collect(struct target *target, struct snapshot *snapshot)
{
    struct threads *threads = target->threads;
    read_cells(target);
    vec_each(call, &snapshot->open_calls) {
        struct known_thread *thread = call->before_attach ? NULL : thread_get(target, call->tid);
        if (thread)
            vec_push(&thread->kernel,
                     (struct thread_row){.row_id = call->row_id, .calls = 1, .max_ns = UNKNOWN});
    }
    struct thread *list =
        arena_new(snapshot->arena, struct thread, threads->by_tid.count + threads->ended.count + 1);
    size_t count = 0;
    table_each(entry, &threads->by_tid)
        list[count++] = thread_of(target, snapshot->arena, entry->value);
    snapshot->target.thread_count = (int)count;
    vec_each(thread, &threads->ended)
        list[count++] = thread_of(target, snapshot->arena, *thread);
    qsort(list, count, sizeof *list, compare_threads);
    if (threads->earlier.own.count)
        list[count++] = thread_of(target, snapshot->arena, &threads->earlier);
    snapshot->threads.items = list;
    snapshot->threads.count = count;
}
