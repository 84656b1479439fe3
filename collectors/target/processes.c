#include "collectors/target/processes.h"

#include "base/clock.h"
#include "collectors/attach/libraries.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/liveness.h"
#include "collectors/proc/task.h"
#include "collectors/session/engine.h"
#include "collectors/target/threads.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_GENERATIONS = 64
};

#define GONE_KEPT_NS (500 * NS_PER_MS)

void processes_init(struct processes *processes)
{
    *processes = (struct processes){.exits_fd = epoll_create1(EPOLL_CLOEXEC)};
}

static void process_free(struct process *process)
{
    space_release(process->space);
    process_liveness_destroy(process->liveness);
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

void processes_note_missed_calls(struct engine *engine)
{
    engine->processes.first_calls_missed = true;
}

void processes_note_new_code(struct engine *engine, pid_t pid, bool in_library)
{
    const struct session_options *options = &engine->options;
    if (!options->will_hold || !options->will_hold(options->hold_context, pid, in_library))
        processes_note_missed_calls(engine);
}

void processes_count_unfollowed(struct engine *engine)
{
    SHARED_ADD(engine->maps->control->lost[PD_LOST_PROCESSES], 1);
}

/* The kernel forgets a target as it ends, so an exec id that is still there once we hold the pidfd
 * shows that the pid has not been reused. */
struct process *processes_add(struct engine *engine, pid_t pid, uint32_t exec_id)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return NULL;
    uint32_t present_exec_id =
        exec_id ? maps_exec_id(engine->maps, pid) : maps_watch(engine->maps, pid);
    if (!present_exec_id) {
        close(pidfd);
        errno = exec_id ? ESRCH : ENOSPC;
        return NULL;
    }
    struct process *process = xcalloc(1, sizeof *process);
    *process = (struct process){
        .pid = pid,
        .anchor_tid = pid,
        .exec_id = exec_id ? exec_id : present_exec_id,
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

void processes_retire(struct engine *engine, struct process *process)
{
    struct processes *processes = &engine->processes;
    if (maps_exec_id(engine->maps, process->pid) == process->exec_id)
        maps_unwatch(engine->maps, process->pid);
    maps_set_ready(engine->maps, process->exec_id, false);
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

void processes_forget_gone(struct processes *processes, int64_t now_ns)
{
    for (size_t i = processes->gone.count; i-- > 0;) {
        if (now_ns - processes->gone.items[i]->gone_ns > GONE_KEPT_NS) {
            process_free(processes->gone.items[i]);
            vec_swap_remove(&processes->gone, i);
        }
    }
}

static bool add_running(struct engine *engine, pid_t pid, struct error *error)
{
    if (processes_get(engine, pid))
        return true;
    struct process *process = processes_add(engine, pid, 0);
    if (!process)
        return error_system(error, errno, "cannot follow process %d", pid);
    struct task_stat stat = {0};
    task_stat_read(pid, 0, &stat);
    snprintf(process->name, sizeof process->name, "%.15s", stat.name);
    process->anchor_tid = task_live_thread(pid);
    process->cpu_seen_ns = cpu_used_ns(process);
    if (!libraries_read(engine, process, error)) {
        processes_retire(engine, process);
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

void processes_set_target(struct engine *engine, const struct process *process)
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
        processes_set_target(engine, processes_get(engine, pid));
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
        } else if (task_live_thread(*pid)) {
            processes_count_unfollowed(engine);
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
