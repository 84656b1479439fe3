#include "collectors/survey/watch.h"

#include "base/clock.h"
#include "collectors/stacks/inspect.h"
#include "collectors/stacks/sampler.h"
#include "collectors/stacks/walk.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define HURRIED_GAP_NS (2 * NS_PER_MS) /* while threads come and go */
#define ROUND_LIMIT_NS (300 * NS_PER_MS)

enum {
    MAX_SAMPLED_THREADS = 64,
    FEW_THREADS = 16, /* if no more can run at once, they are sampled faster */
    MAX_DEPTH = 512,
    THREADS_BETWEEN_DRAINS = 32,
    /* The rest of a stack is read a moment later, when the thread may have changed it. */
    STACK_BYTES = 32768,
    BUFFER_BYTES = 16 * STACK_BYTES,
};

struct watched_thread {
    struct member *member;
    pid_t tid;
    int64_t cpu_ns;    /* when it was first seen */
    int64_t rounds;    /* the last in which it was visited, from 1 */
    int64_t looked_ns; /* when that was */
    bool has_run, is_sampled;
};

struct watched_threads VEC_OF(struct watched_thread *);

struct sampled_thread {
    struct watched_thread *thread;
    struct sampler *sampler;
};

struct watch {
    struct family *family;
    const struct watch_listener *listener;
    int64_t round_gap_ns, rounds;
    struct unwinder *unwinder;
    struct inspector *inspector;
    struct sampler_options options;
    struct table threads;        /* by tid */
    struct watched_threads live; /* as last listed */
    VEC(struct sampled_thread) sampled;
    struct memory_window window;
    struct raw_frame frames[MAX_DEPTH];
};

static void add_sample(struct watch *watch, struct watched_thread *thread,
                       const struct stack_copy *copy)
{
    /* The outer frames of a deep stack have hardly changed since the sample. */
    memory_window_reset(&watch->window, thread->tid);
    struct stack_memory memory = stack_memory_of(copy, &watch->window);
    struct walk walk = walk_from(watch->unwinder, thread->member->space, &memory, copy);
    size_t count = 0;
    while (count < MAX_DEPTH && walk_next(&walk, &watch->frames[count]))
        count++;
    thread->member->samples++;
    struct sighting sighting = {
        .member = thread->member,
        .tid = thread->tid,
        .state = 'R',
        .has_run = true,
        .ns = watch->options.period_ns,
        .frames = watch->frames,
        .frame_count = count,
        .complete = walk_is_complete(&walk),
    };
    watch->listener->on_sighting(watch->listener->context, &sighting);
}

/* Waits up to `wait_ms` for samples, takes them in, and lets go of threads that have ended. */
static void drain(struct watch *watch, int wait_ms)
{
    struct pollfd waits[MAX_SAMPLED_THREADS];
    size_t count = watch->sampled.count;
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){sampler_fd(watch->sampled.items[i].sampler), POLLIN, 0};
    poll(waits, count, wait_ms);
    for (size_t i = count; i-- > 0;) {
        struct sampled_thread *sampled = &watch->sampled.items[i];
        struct stack_copy copy;
        size_t budget = watch->options.buffer_bytes / watch->options.stack_bytes;
        while (budget-- > 0 && sampler_next(sampled->sampler, &copy))
            add_sample(watch, sampled->thread, &copy);
        if (waits[i].revents & (POLLHUP | POLLERR)) {
            if (watch->listener->on_thread_end)
                watch->listener->on_thread_end(watch->listener->context, sampled->thread->tid);
            sampler_destroy(sampled->sampler);
            vec_swap_remove(&watch->sampled, i);
        }
    }
}

static void start_sampling(struct watch *watch, struct watched_thread *thread)
{
    if (thread->is_sampled || watch->sampled.count == MAX_SAMPLED_THREADS)
        return;
    thread->is_sampled = true;
    struct sampler *sampler = sampler_create(thread->tid, &watch->options);
    if (!sampler && errno == EPERM) {
        /* Without CAP_IPC_LOCK the buffers count as locked memory, which has a limit. */
        struct sampler_options frugal = watch->options;
        frugal.buffer_bytes /= 8;
        sampler = sampler_create(thread->tid, &frugal);
    }
    if (sampler)
        vec_push(&watch->sampled, (struct sampled_thread){thread, sampler});
}

/* The scheduler's own count, where there is one, also shows runs much shorter than a tick. */
static int64_t thread_cpu_ns(pid_t pid, pid_t tid)
{
    char text[96];
    if (task_file_read(pid, tid, "schedstat", text, sizeof(text)) > 0)
        return strtoll(text, NULL, 10);
    struct task_stat stat;
    return task_stat_read(pid, tid, &stat) ? stat.cpu_ns : 0;
}

static void list_threads_of(struct watch *watch, struct member *member)
{
    struct task_ids tids = {0};
    task_list(member->pid, &tids);
    vec_each(tid, &tids) {
        struct watched_thread *thread =
            table_get_or_add(&watch->threads, (uint64_t)*tid, sizeof *thread);
        if (!thread->member)
            *thread = (struct watched_thread){
                .member = member, .tid = *tid, .cpu_ns = thread_cpu_ns(member->pid, *tid)};
        vec_push(&watch->live, thread);
    }
    vec_finish(&tids);
}

static void list_threads(struct watch *watch)
{
    watch->live.count = 0;
    vec_each(member, &watch->family->members)
        list_threads_of(watch, *member);
}

/* With more threads than samplers, only those that are seen to run get one. */
static void notice_running(struct watch *watch, struct watched_thread *thread)
{
    if (!thread->has_run)
        thread->has_run = thread_cpu_ns(thread->member->pid, thread->tid) != thread->cpu_ns;
    if (thread->has_run || watch->live.count <= MAX_SAMPLED_THREADS)
        start_sampling(watch, thread);
}

static void look_at(struct watch *watch, struct watched_thread *thread)
{
    struct member *member = thread->member;
    struct task_stat stat;
    if (thread->rounds > watch->rounds || !task_stat_read(member->pid, thread->tid, &stat))
        return;
    family_notice_exec(watch->family, member, &stat);
    int64_t now_ns = clock_monotonic_ns();
    int64_t since_ns = thread->rounds ? now_ns - thread->looked_ns : watch->round_gap_ns;
    thread->rounds = watch->rounds + 1;
    thread->looked_ns = now_ns;
    thread->has_run |= stat.state == 'R';
    struct thread_view view;
    if (stat.state == 'R' ||
        !inspect_thread(watch->inspector, member->space, member->pid, thread->tid, NULL, &view) ||
        !view.has_stack || strcmp(view.state, "running") == 0)
        return;
    struct sighting sighting = {
        .member = member,
        .tid = thread->tid,
        .state = stat.state,
        .has_run = thread->has_run,
        .ns = since_ns,
        .frames = view.frames,
        .frame_count = view.depth,
        .complete = view.complete,
    };
    watch->listener->on_sighting(watch->listener->context, &sighting);
}

/* Looks at the sampled threads, and then at as many others as there is time for, in a circle from
 * index `*next` on. False if the processes have gone. */
static bool run_round(struct watch *watch, size_t *next)
{
    family_grow(watch->family);
    list_threads(watch);
    vec_each(sampled, &watch->sampled)
        look_at(watch, sampled->thread);
    int64_t limit_ns = clock_monotonic_ns() + ROUND_LIMIT_NS;
    for (size_t i = 0; i < watch->live.count && clock_monotonic_ns() < limit_ns; i++) {
        struct watched_thread *thread = watch->live.items[(*next)++ % watch->live.count];
        notice_running(watch, thread);
        look_at(watch, thread);
        if ((i + 1) % THREADS_BETWEEN_DRAINS == 0)
            drain(watch, 0);
    }
    watch->rounds++;
    if (watch->listener->on_round_end)
        watch->listener->on_round_end(watch->listener->context);
    return watch->live.count > 0;
}

static void run_rounds(struct watch *watch, int64_t end_ns)
{
    size_t next_thread = 0;
    size_t known_threads = watch->threads.count;
    for (int64_t due_ns = clock_monotonic_ns(); run_round(watch, &next_thread);) {
        int64_t now_ns = clock_monotonic_ns();
        int64_t gap_ns =
            watch->threads.count > known_threads ? HURRIED_GAP_NS : watch->round_gap_ns;
        known_threads = watch->threads.count;
        /* The first round also pays for loading, which says nothing about the next. */
        if (watch->rounds > 1)
            gap_ns = MAX(gap_ns, 2 * (now_ns - due_ns));
        due_ns = MIN(end_ns, now_ns + gap_ns);
        for (; now_ns < due_ns; now_ns = clock_monotonic_ns())
            drain(watch, (int)((due_ns - now_ns) / NS_PER_MS) + 1);
        if (now_ns >= end_ns)
            return;
        due_ns = now_ns;
    }
}

void watch_family(struct family *family, const struct watch_options *options,
                  const struct watch_listener *listener)
{
    struct arena *scratch = arena_create();
    struct watch *watch = xcalloc(1, sizeof(*watch));
    watch->family = family;
    watch->listener = listener;
    watch->round_gap_ns = options->round_gap_ns;
    watch->unwinder = unwinder_create(scratch);
    watch->inspector = inspector_create(watch->unwinder);

    int64_t end_ns = clock_monotonic_ns() + options->duration_ns;
    list_threads(watch);
    long most_running = MIN((long)watch->live.count, sysconf(_SC_NPROCESSORS_ONLN));
    /* Odd periods, so as not to keep step with the target's timers. */
    watch->options = (struct sampler_options){
        .period_ns = (most_running <= FEW_THREADS ? 1009 : 4001) * NS_PER_US,
        .stack_bytes = STACK_BYTES,
        .buffer_bytes = BUFFER_BYTES,
    };
    /* Finds the threads that run before any time goes into looking at thousands that do not. */
    vec_each(thread, &watch->live)
        notice_running(watch, *thread);
    run_rounds(watch, end_ns);

    vec_each(sampled, &watch->sampled)
        sampler_destroy(sampled->sampler);
    vec_finish(&watch->sampled);
    vec_finish(&watch->live);
    table_finish_freeing(&watch->threads);
    inspector_destroy(watch->inspector);
    unwinder_destroy(watch->unwinder);
    arena_release(scratch);
    free(watch);
}
