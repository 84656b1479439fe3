#include "collectors/survey/watch.h"

#include "base/clock.h"
#include "collectors/proc/task.h"
#include "collectors/stacks/inspect.h"
#include "collectors/stacks/sampler.h"
#include "collectors/stacks/walk.h"

#include <poll.h>
#include <string.h>

#define ROUND_GAP_NS (25 * NS_PER_MS)
#define HURRIED_GAP_NS (2 * NS_PER_MS) /* while threads come and go */
#define ROUND_LIMIT_NS (300 * NS_PER_MS)

enum {
    MAX_SAMPLED_THREADS = 64,
    FEW_THREADS = 16, /* up to here, they are sampled faster */
    MAX_DEPTH = 512,
    THREADS_BETWEEN_DRAINS = 32,
};

struct watched_thread {
    pid_t tid;
    int64_t cpu_ns; /* when it was first seen */
    int64_t rounds; /* the last in which it was visited, from 1 */
    bool has_run, is_sampled;
    struct thread_trunk trunk;
};

struct sampled_thread {
    struct watched_thread *thread;
    struct sampler *sampler;
};

struct watch {
    struct cpu_profile *cpu_profile;
    pid_t pid;
    struct inspector *inspector;
    struct sampler_options options;
    struct table threads; /* by tid */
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
    struct walk walk =
        walk_from(watch->cpu_profile->unwinder, watch->cpu_profile->space, &memory, copy);
    size_t count = 0;
    while (count < MAX_DEPTH && walk_next(&walk, &watch->frames[count]))
        count++;
    cpu_profile_add(watch->cpu_profile, &thread->trunk, SEEN_RUNNING, watch->frames, count,
                    walk_is_complete(&walk));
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
            sampled->thread->trunk.has_ended = true;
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

/* With more threads than samplers, only those that are seen to run get one. */
static struct watched_thread *notice(struct watch *watch, pid_t tid, size_t thread_count)
{
    struct watched_thread *thread = table_get(&watch->threads, (uint64_t)tid);
    if (!thread) {
        thread = xcalloc(1, sizeof(*thread));
        *thread = (struct watched_thread){.tid = tid, .cpu_ns = thread_cpu_ns(watch->pid, tid)};
        table_put(&watch->threads, (uint64_t)tid, thread);
    } else if (!thread->has_run) {
        thread->has_run = thread_cpu_ns(watch->pid, tid) != thread->cpu_ns;
    }
    if (thread->has_run || thread_count <= MAX_SAMPLED_THREADS)
        start_sampling(watch, thread);
    return thread;
}

static void look_at(struct watch *watch, struct watched_thread *thread)
{
    struct cpu_profile *cpu_profile = watch->cpu_profile;
    struct task_stat stat;
    if (thread->rounds > cpu_profile->rounds || !task_stat_read(watch->pid, thread->tid, &stat))
        return;
    thread->rounds = cpu_profile->rounds + 1;
    thread->has_run |= stat.state == 'R';
    struct thread_view view;
    if (stat.state != 'R' &&
        inspect_thread(watch->inspector, cpu_profile->space, watch->pid, thread->tid, NULL,
                       &view) &&
        view.has_stack && strcmp(view.state, "running") != 0)
        cpu_profile_add(cpu_profile, &thread->trunk, thread->has_run ? SEEN_WAITING : SEEN_IDLE,
                        view.frames, view.depth, view.complete);
}

/* Finds the threads that run before any time goes into looking at thousands that do not. */
static void take_census(struct watch *watch)
{
    struct task_ids tids = {0};
    task_list(watch->pid, &tids);
    for (int pass = 0; pass < 2; pass++) {
        vec_each(tid, &tids)
            notice(watch, *tid, tids.count);
    }
    vec_finish(&tids);
}

/* Looks at the sampled threads, and then at as many others as there is time for, in a circle from
 * index `*next` on. False if the process has gone. */
static bool run_round(struct watch *watch, size_t *next)
{
    struct task_ids tids = {0};
    task_list(watch->pid, &tids);
    vec_each(sampled, &watch->sampled)
        look_at(watch, sampled->thread);
    int64_t limit_ns = clock_monotonic_ns() + ROUND_LIMIT_NS;
    for (size_t i = 0; i < tids.count && clock_monotonic_ns() < limit_ns; i++) {
        look_at(watch, notice(watch, tids.items[(*next)++ % tids.count], tids.count));
        if ((i + 1) % THREADS_BETWEEN_DRAINS == 0)
            drain(watch, 0);
    }
    cpu_profile_end_round(watch->cpu_profile);
    bool is_alive = tids.count > 0;
    vec_finish(&tids);
    return is_alive;
}

static void run_rounds(struct watch *watch, int64_t end_ns)
{
    size_t next_thread = 0;
    size_t known_threads = watch->threads.count;
    for (int64_t due_ns = clock_monotonic_ns(); run_round(watch, &next_thread);) {
        int64_t now_ns = clock_monotonic_ns();
        int64_t gap_ns = watch->threads.count > known_threads ? HURRIED_GAP_NS : ROUND_GAP_NS;
        known_threads = watch->threads.count;
        /* The first round also pays for loading, which says nothing about the next. */
        if (watch->cpu_profile->rounds > 1)
            gap_ns = MAX(gap_ns, 2 * (now_ns - due_ns));
        due_ns = MIN(end_ns, now_ns + gap_ns);
        for (; now_ns < due_ns; now_ns = clock_monotonic_ns())
            drain(watch, (int)((due_ns - now_ns) / NS_PER_MS) + 1);
        if (now_ns >= end_ns)
            return;
        due_ns = now_ns;
    }
}

void watch_process(struct cpu_profile *cpu_profile, pid_t pid, int64_t duration_ns)
{
    struct task_stat stat;
    if (!task_stat_read(pid, 0, &stat))
        return;
    struct watch *watch = xcalloc(1, sizeof(*watch));
    watch->cpu_profile = cpu_profile;
    watch->pid = pid;
    watch->inspector = inspector_create(cpu_profile->unwinder);
    /* Odd periods, so as not to keep step with the target's timers. */
    watch->options = (struct sampler_options){
        .period_ns = (stat.threads <= FEW_THREADS ? 1009 : 4001) * NS_PER_US,
        .stack_bytes = 8192,
        .buffer_bytes = 1 << 17,
    };

    int64_t end_ns = clock_monotonic_ns() + duration_ns;
    take_census(watch);
    run_rounds(watch, end_ns);

    vec_each(sampled, &watch->sampled)
        sampler_destroy(sampled->sampler);
    vec_finish(&watch->sampled);
    table_each(entry, &watch->threads)
        cpu_profile_end_thread(&((struct watched_thread *)entry->value)->trunk);
    table_finish_freeing(&watch->threads);
    inspector_destroy(watch->inspector);
    free(watch);
}
