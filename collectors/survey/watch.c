#include "collectors/survey/watch.h"

#include "base/clock.h"
#include "collectors/stacks/inspect.h"
#include "collectors/stacks/sampler.h"
#include "collectors/stacks/task.h"
#include "collectors/stacks/walk.h"

#include <poll.h>
#include <string.h>

#define ROUND_GAP_NS (25 * NS_PER_MS)
#define ROUND_LIMIT_NS (300 * NS_PER_MS)

enum {
    MAX_SAMPLED_THREADS = 64,
    FEW_THREADS = 16, /* up to here, they are sampled faster */
    MAX_DEPTH = 512,
    THREADS_BETWEEN_DRAINS = 32,
};

struct watched_thread {
    pid_t tid;
    int64_t cpu_ns;
    bool has_run, is_sampled;
    struct thread_trunk trunk;
};

struct sampled_thread {
    struct watched_thread *thread;
    struct sampler *sampler;
};

struct watch {
    struct profile *profile;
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
    struct walk walk = walk_from(watch->profile->unwinder, watch->profile->space, &memory, copy);
    size_t count = 0;
    while (count < MAX_DEPTH && walk_next(&walk, &watch->frames[count]))
        count++;
    profile_add(watch->profile, &thread->trunk, SEEN_RUNNING, watch->frames, count,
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
static int64_t thread_cpu_ns(pid_t pid, pid_t tid, const struct task_stat *stat)
{
    char text[96];
    if (task_file_read(pid, tid, "schedstat", text, sizeof(text)) == 0)
        return stat->cpu_ns;
    return strtoll(text, NULL, 10);
}

/* With more threads than samplers, only those that are seen to run get one. */
static void visit(struct watch *watch, pid_t tid, bool sample_all)
{
    struct task_stat stat;
    if (!task_stat_read(watch->pid, tid, &stat))
        return;
    int64_t cpu_ns = thread_cpu_ns(watch->pid, tid, &stat);
    struct watched_thread *thread = table_get(&watch->threads, (uint64_t)tid);
    if (!thread) {
        thread = xcalloc(1, sizeof(*thread));
        *thread = (struct watched_thread){.tid = tid, .cpu_ns = cpu_ns};
        table_put(&watch->threads, (uint64_t)tid, thread);
    }
    thread->has_run |= stat.state == 'R' || cpu_ns != thread->cpu_ns;

    struct thread_view view;
    if (stat.state != 'R' &&
        inspect_thread(watch->inspector, watch->profile->space, watch->pid, tid, &view) &&
        view.has_stack && strcmp(view.state, "running") != 0)
        profile_add(watch->profile, &thread->trunk, thread->has_run ? SEEN_WAITING : SEEN_IDLE,
                    view.frames, view.depth, view.complete);
    if (sample_all || thread->has_run)
        start_sampling(watch, thread);
}

/* Visits the threads from index `*next` on, in a circle. False if the process has gone. */
static bool run_round(struct watch *watch, size_t *next)
{
    struct task_ids tids = {0};
    task_list(watch->pid, &tids);
    int64_t limit_ns = clock_monotonic_ns() + ROUND_LIMIT_NS;
    for (size_t i = 0; i < tids.count && clock_monotonic_ns() < limit_ns; i++) {
        visit(watch, tids.items[(*next)++ % tids.count], tids.count <= MAX_SAMPLED_THREADS);
        if ((i + 1) % THREADS_BETWEEN_DRAINS == 0)
            drain(watch, 0);
    }
    profile_end_round(watch->profile);
    bool is_alive = tids.count > 0;
    vec_finish(&tids);
    return is_alive;
}

void watch_process(struct profile *profile, pid_t pid, int64_t duration_ns)
{
    struct task_stat stat;
    if (!task_stat_read(pid, 0, &stat))
        return;
    struct watch *watch = xcalloc(1, sizeof(*watch));
    watch->profile = profile;
    watch->pid = pid;
    watch->inspector = inspector_create(profile->unwinder);
    /* Odd periods, so as not to keep step with the target's timers. */
    watch->options = (struct sampler_options){
        .period_ns = (stat.threads <= FEW_THREADS ? 1009 : 4001) * NS_PER_US,
        .stack_bytes = 8192,
        .buffer_bytes = 1 << 17,
    };

    int64_t end_ns = clock_monotonic_ns() + duration_ns;
    size_t next_thread = 0;
    for (int64_t began_ns = clock_monotonic_ns(); run_round(watch, &next_thread);) {
        int64_t now_ns = clock_monotonic_ns();
        /* The first round also pays for loading, which says nothing about the next. */
        int64_t cost_ns = profile->rounds > 1 ? now_ns - began_ns : 0;
        began_ns = MIN(end_ns, now_ns + MAX(ROUND_GAP_NS, 2 * cost_ns));
        for (; now_ns < began_ns; now_ns = clock_monotonic_ns())
            drain(watch, (int)((began_ns - now_ns) / NS_PER_MS) + 1);
        if (now_ns >= end_ns)
            break;
    }

    vec_each(sampled, &watch->sampled)
        sampler_destroy(sampled->sampler);
    vec_finish(&watch->sampled);
    table_each(entry, &watch->threads)
        profile_end_thread(&((struct watched_thread *)entry->value)->trunk);
    table_finish_freeing(&watch->threads);
    inspector_destroy(watch->inspector);
    free(watch);
}
