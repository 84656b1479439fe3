#include "collectors/attach/processes.h"

#include "base/clock.h"
#include "collectors/attach/libraries.h"
#include "collectors/attach/linking.h"
#include "collectors/engine.h"
#include "collectors/poll/open_calls.h"
#include "collectors/poll/threads.h"
#include "collectors/stacks/task.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Past so many links waiting for the kernel to remove them, new processes are left alone. */
    MOST_CLOSING_MULTI = 4000,
    MOST_CLOSING_PERF = 64,
    MOST_GENERATIONS = 64,
};

#define GONE_KEPT_NS (500 * NS_PER_MS)
/* A main thread often ends just before the others, and then there is nothing to renew. */
#define RENEW_DELAY_NS (5 * NS_PER_MS)

void processes_init(struct processes *processes)
{
    *processes = (struct processes){.exits_fd = epoll_create1(EPOLL_CLOEXEC)};
}

static void process_free(struct process *process)
{
    space_release(process->space);
    free(process);
}

void processes_release(struct engine *engine)
{
    struct processes *processes = &engine->processes;
    vec_each(process, &processes->all) {
        linking_drop(engine, *process);
        close((*process)->pidfd);
        process_free(*process);
    }
    vec_each(process, &processes->gone)
        process_free(*process);
    vec_finish(&processes->all);
    vec_finish(&processes->gone);
    table_finish(&processes->by_pid);
    close(processes->exits_fd);
}

struct process *processes_get(const struct engine *engine, pid_t pid)
{
    return table_get(&engine->processes.by_pid, (uint64_t)pid);
}

const struct space *processes_space(const struct engine *engine, pid_t pid)
{
    const struct process *process = processes_get(engine, pid);
    for (size_t i = engine->processes.gone.count; !process && i-- > 0;)
        if (engine->processes.gone.items[i]->pid == pid)
            process = engine->processes.gone.items[i];
    return process ? process->space : NULL;
}

static int64_t cpu_used_ns(const struct process *process)
{
    struct timespec used;
    if (clock_gettime(process->cpu_clock, &used) != 0)
        return process->cpu_seen_ns;
    return used.tv_sec * NS_PER_S + used.tv_nsec;
}

static void count_cpu(struct processes *processes, struct process *process)
{
    int64_t used_ns = MAX(cpu_used_ns(process), process->cpu_seen_ns);
    processes->cpu_ns += used_ns - process->cpu_seen_ns;
    process->cpu_seen_ns = used_ns;
}

int64_t processes_cpu_ns(struct engine *engine)
{
    vec_each(process, &engine->processes.all)
        count_cpu(&engine->processes, *process);
    return engine->processes.cpu_ns;
}

static void mark(struct engine *engine, enum mark_kind kind, const struct process *process)
{
    journal_mark(&engine->journal, (struct mark){
                                       .elapsed_ns = clock_monotonic_ns() - engine->started_ns,
                                       .kind = kind,
                                       .pid = process->pid,
                                       .text = process->name,
                                   });
}

void processes_note_missed_calls(struct engine *engine)
{
    engine->processes.first_calls_missed = true;
}

static void count_unfollowed(struct engine *engine)
{
    SHARED_ADD(engine->program->control->lost[PD_LOST_PROCESSES], 1);
}

/* The kernel forgets a target as it ends, so a token that is still there once we hold the pidfd
 * shows that the pid has not been reused. */
static struct process *process_create(struct engine *engine, pid_t pid, uint32_t token)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return NULL;
    uint32_t present_token =
        token ? program_token(engine->program, pid) : program_watch(engine->program, pid);
    if (!present_token) {
        close(pidfd);
        errno = token ? ESRCH : ENOSPC;
        return NULL;
    }
    struct process *process = xcalloc(1, sizeof *process);
    *process = (struct process){
        .pid = pid,
        .anchor_tid = pid,
        .token = token ? token : present_token,
        .pidfd = pidfd,
        .cpu_clock = -1,
    };
    clock_getcpuclockid(pid, &process->cpu_clock);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = process};
    epoll_ctl(engine->processes.exits_fd, EPOLL_CTL_ADD, pidfd, &event);
    vec_push(&engine->processes.all, process);
    table_put(&engine->processes.by_pid, (uint64_t)pid, process);
    return process;
}

static void process_retire(struct engine *engine, struct process *process)
{
    struct processes *processes = &engine->processes;
    if (program_token(engine->program, process->pid) == process->token)
        program_unwatch(engine->program, process->pid);
    count_cpu(processes, process);
    linking_drop(engine, process);
    epoll_ctl(processes->exits_fd, EPOLL_CTL_DEL, process->pidfd, NULL);
    close(process->pidfd);
    table_remove(&processes->by_pid, (uint64_t)process->pid);
    for (size_t i = 0; i < processes->all.count; i++)
        if (processes->all.items[i] == process)
            vec_swap_remove(&processes->all, i);
    process->gone_ns = clock_monotonic_ns();
    vec_push(&processes->gone, process);
    threads_end_process(engine, process->pid);
}

static bool add_running(struct engine *engine, pid_t pid, struct error *error)
{
    if (processes_get(engine, pid))
        return true;
    struct process *process = process_create(engine, pid, 0);
    if (!process)
        return error_system(error, errno, "cannot follow process %d", pid);
    struct task_stat stat = {0};
    task_stat_read(pid, 0, &stat);
    snprintf(process->name, sizeof process->name, "%.15s", stat.name);
    process->anchor_tid = process_live_thread(pid);
    process->cpu_seen_ns = cpu_used_ns(process);
    if (!libraries_read(engine, process, error)) {
        process_retire(engine, process);
        return false;
    }
    threads_add_process(engine, process);
    return true;
}

void processes_refresh_target(struct engine *engine)
{
    struct processes *processes = &engine->processes;
    struct process *process = processes_get(engine, processes->pid);
    char text[sizeof processes->command];
    size_t length =
        process ? task_file_read(process->pid, process->anchor_tid, "cmdline", text, sizeof text)
                : 0;
    if (!length || !task_join_arguments(text, length))
        return;
    snprintf(processes->command, sizeof processes->command, "%s", text);
    if (task_name_read(process->pid, 0, text, sizeof text))
        snprintf(process->name, sizeof process->name, "%.15s", text);
    memcpy(processes->name, process->name, sizeof processes->name);
}

static void describe_target(struct engine *engine, const struct process *process)
{
    struct processes *processes = &engine->processes;
    const struct space *space = process->space;
    processes->pid = process->pid;
    processes->executable = arena_strdup(
        engine->arena, space && space->module_count ? image_path(space->modules[0].image) : "");
    processes_refresh_target(engine);
}

bool processes_add_target(struct engine *engine, pid_t pid, struct error *error)
{
    if (!add_running(engine, pid, error))
        return false;
    if (!processes_get(engine, engine->processes.pid) || engine->processes.pid == pid)
        describe_target(engine, processes_get(engine, pid));
    return true;
}

/* Returns whether it found a child that was not known. Once a process is known the kernel reports
 * its forks, so going round until nothing is new leaves no gap. */
static bool add_children(struct engine *engine, struct table *tried)
{
    struct task_ids pids = {0};
    task_list(0, &pids);
    bool found = false;
    vec_each(pid, &pids) {
        struct task_stat stat;
        if (*pid == getpid() || processes_get(engine, *pid) || table_get(tried, (uint64_t)*pid) ||
            !task_stat_read(*pid, 0, &stat) || !processes_get(engine, stat.parent_pid))
            continue;
        table_put(tried, (uint64_t)*pid, tried);
        struct error error = {0};
        if (add_running(engine, *pid, &error)) {
            found = true;
        } else if (process_live_thread(*pid)) {
            count_unfollowed(engine);
            journal_note(&engine->journal, "a child is not probed: %s", error.message);
        }
    }
    vec_finish(&pids);
    return found;
}

void processes_add_descendants(struct engine *engine)
{
    struct table tried = {0};
    for (int round = 0; engine->options.children && round < MOST_GENERATIONS; round++)
        if (!add_children(engine, &tried))
            break;
    table_finish(&tried);
}

static void link_process(struct engine *engine, struct process *process, bool renew)
{
    struct error error = {0};
    if (linking_update(engine, process, renew, &error) || !process_live_thread(process->pid))
        return;
    count_unfollowed(engine);
    journal_note(&engine->journal, "%s", error.message);
}

/* A process has a new image, by fork or by exec. */
static void link_new_image(struct engine *engine, struct process *process)
{
    size_t most = engine->features.method == LINK_MULTI ? MOST_CLOSING_MULTI : MOST_CLOSING_PERF;
    if (link_closer_backlog(engine->closer) > most) {
        count_unfollowed(engine);
        journal_note(&engine->journal, "some new processes are not probed: they come faster than "
                                       "this kernel can remove probes");
        linking_drop(engine, process);
        return;
    }
    link_process(engine, process, true);
}

static bool has_ended(const struct process *process)
{
    return poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0;
}

static void on_exec(struct engine *engine, struct process *process, uint32_t token)
{
    process->token = token;
    process->anchor_tid = process->pid;
    process->image_since_ns = clock_monotonic_ns();
    link_new_image(engine, process);
    space_release(process->space);
    process->space = NULL;
    libraries_catch_up(engine, process);
    threads_exec(engine, process);
    if (process->pid == engine->processes.pid)
        describe_target(engine, process);
    mark(engine, MARK_EXEC, process);
}

static void on_fork(struct engine *engine, pid_t pid, uint32_t token,
                    const struct pd_notice *notice)
{
    struct process *process = process_create(engine, pid, token);
    if (!process) {
        if (errno != ESRCH)
            count_unfollowed(engine);
        return;
    }
    link_new_image(engine, process);
    /* What is on its stack was called by its parent. */
    process->stacks_searched = true;
    snprintf(process->name, sizeof process->name, "%.15s", notice->name);
    const struct process *parent = processes_get(engine, (pid_t)notice->subject);
    if (notice->kind == PD_NOTICE_FORK && parent && parent->space)
        libraries_inherit(process, parent);
    else
        libraries_catch_up(engine, process);
    threads_start(engine, process, pid, notice->name, (int64_t)notice->at_ns);
    mark(engine, MARK_FORK, process);
}

/* Notices only say where to look. The kernel's map of tokens says what is so now. */
static void on_new_image(struct engine *engine, const struct pd_notice *notice)
{
    pid_t pid = (pid_t)notice->pid;
    uint32_t token = program_token(engine->program, pid);
    struct process *process = processes_get(engine, pid);
    if (process && token != process->token && has_ended(process)) {
        process_retire(engine, process);
        process = NULL;
    }
    if (process && notice->kind == PD_NOTICE_EXEC && strcmp(process->name, notice->name) != 0) {
        snprintf(process->name, sizeof process->name, "%.15s", notice->name);
        threads_exec(engine, process);
        process->next_read_ns = process->next_look_ns = 0;
    }
    if (process && token == process->token)
        return;
    processes_note_missed_calls(engine);
    if (token && process)
        on_exec(engine, process, token);
    else if (token)
        on_fork(engine, pid, token, notice);
}

static void renew_later(struct process *process, int64_t at_ns)
{
    if (!process->renew_at_ns || at_ns < process->renew_at_ns)
        process->renew_at_ns = at_ns;
}

void processes_on_notice(struct engine *engine, const struct pd_notice *notice)
{
    struct process *process = processes_get(engine, (pid_t)notice->pid);
    if (notice->kind == PD_NOTICE_THREAD_START) {
        if (process)
            threads_start(engine, process, (pid_t)notice->tid, notice->name,
                          (int64_t)notice->at_ns);
    } else if (notice->kind == PD_NOTICE_THREAD_END) {
        threads_end(engine, (pid_t)notice->tid, notice->name, (int64_t)notice->at_ns);
        if (process && process->anchor_tid == (pid_t)notice->tid)
            renew_later(process, (int64_t)notice->at_ns + RENEW_DELAY_NS);
    } else if (notice->kind == PD_NOTICE_EXEC || engine->options.children) {
        on_new_image(engine, notice);
    } else if (engine->features.method == LINK_MULTI &&
               (process = processes_get(engine, (pid_t)notice->subject))) {
        /* The child has inherited breakpoints that serve nobody. Closing a link clears them. */
        renew_later(process, process->renewed_ns + NS_PER_S / 2);
    }
}

void processes_on_exits(struct engine *engine)
{
    struct epoll_event events[64];
    for (int count;
         (count = epoll_wait(engine->processes.exits_fd, events, COUNT_OF(events), 0)) > 0;) {
        for (int i = 0; i < count; i++) {
            mark(engine, MARK_EXIT, events[i].data.ptr);
            process_retire(engine, events[i].data.ptr);
        }
    }
}

static void renew(struct engine *engine, struct process *process, int64_t now_ns)
{
    pid_t tid = process_live_thread(process->pid);
    process->renew_at_ns = 0;
    process->renewed_ns = now_ns;
    if (!tid)
        return;
    bool had_gap = tid != process->anchor_tid &&
                   (engine->features.method == LINK_PERF || process->anchor_tid != process->pid);
    if (had_gap) {
        journal_note(&engine->journal, "calls may have been missed for a moment, while probes were "
                                       "moved from a thread that had ended");
        open_calls_drop_process(engine, process->pid);
    }
    process->anchor_tid = tid;
    link_process(engine, process, true);
}

static void collect_pid(void *context, const void *key, const void *value)
{
    (void)value;
    struct task_ids *pids = context;
    vec_push(pids, *(const pid_t *)key);
}

static void recover_lost_notices(struct engine *engine)
{
    uint64_t lost = SHARED_LOAD(engine->program->control->lost[PD_LOST_PROCESS_EVENTS]);
    if (lost == engine->processes.lost_notices_seen)
        return;
    engine->processes.lost_notices_seen = lost;
    struct task_ids pids = {0};
    program_each_entry(engine->program->processes_fd, sizeof(pid_t), sizeof(uint32_t), collect_pid,
                       &pids);
    vec_each(pid, &pids) {
        struct task_stat stat = {0};
        struct pd_notice notice = {.kind = PD_NOTICE_EXEC, .pid = (uint32_t)*pid};
        notice.at_ns = (uint64_t)clock_monotonic_ns();
        task_stat_read(*pid, 0, &stat);
        snprintf(notice.name, sizeof notice.name, "%.15s", stat.name);
        on_new_image(engine, &notice);
    }
    vec_finish(&pids);
    threads_recheck(engine);
}

int64_t processes_maintain(struct engine *engine, int64_t now_ns)
{
    struct processes *processes = &engine->processes;
    recover_lost_notices(engine);
    for (size_t i = processes->gone.count; i-- > 0;) {
        if (now_ns - processes->gone.items[i]->gone_ns > GONE_KEPT_NS) {
            process_free(processes->gone.items[i]);
            vec_swap_remove(&processes->gone, i);
        }
    }
    int64_t next_ns = INT64_MAX;
    vec_each(each, &processes->all) {
        struct process *process = *each;
        if (process->renew_at_ns && process->renew_at_ns <= now_ns)
            renew(engine, process, now_ns);
        if (process->next_look_ns <= now_ns)
            libraries_look(engine, process, now_ns);
        next_ns = MIN(next_ns, process->next_look_ns);
        if (process->renew_at_ns)
            next_ns = MIN(next_ns, process->renew_at_ns);
    }
    return next_ns;
}
