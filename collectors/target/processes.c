#include "collectors/target/processes.h"

#include "base/clock.h"
#include "collectors/proc/task.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GONE_KEPT_NS (500 * NS_PER_MS)

void processes_init(struct processes *processes)
{
    *processes = (struct processes){.exits_fd = epoll_create1(EPOLL_CLOEXEC)};
}

static void process_free(struct process *process)
{
    space_release(process->space);
    table_finish(&process->absent_rows);
    free(process);
}

void processes_finish(struct processes *processes)
{
    vec_each(process, &processes->all) {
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

struct process *processes_get(const struct target *target, pid_t pid)
{
    return table_get(&target->processes.by_pid, (uint64_t)pid);
}

const struct space *processes_space(const struct target *target, pid_t pid)
{
    const struct process *process = processes_get(target, pid);
    for (size_t i = target->processes.gone.count; !process && i-- > 0;)
        if (target->processes.gone.items[i]->pid == pid)
            process = target->processes.gone.items[i];
    return process ? process->space : NULL;
}

static int64_t cpu_used_ns(const struct process *process)
{
    struct timespec used;
    if (clock_gettime(process->cpu_clock, &used) != 0)
        return process->cpu_seen_ns;
    return used.tv_sec * NS_PER_S + used.tv_nsec;
}

void process_start_cpu_clock(struct process *process)
{
    process->cpu_seen_ns = cpu_used_ns(process);
}

static void count_cpu(struct processes *processes, struct process *process)
{
    int64_t used_ns = MAX(cpu_used_ns(process), process->cpu_seen_ns);
    processes->cpu_ns += used_ns - process->cpu_seen_ns;
    process->cpu_seen_ns = used_ns;
}

int64_t processes_cpu_ns(struct target *target)
{
    vec_each(process, &target->processes.all)
        count_cpu(&target->processes, *process);
    return target->processes.cpu_ns;
}

void processes_note_missed_calls(struct target *target)
{
    target->processes.first_calls_missed = true;
}

void processes_count_unfollowed(struct target *target)
{
    SHARED_ADD(target->maps->control->lost[PD_LOST_PROCESSES], 1);
}

/* The kernel forgets a target as it ends, so an exec id that is still there once we hold the pidfd
 * shows that the pid has not been reused. */
struct process *processes_add(struct target *target, pid_t pid, uint32_t exec_id)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return NULL;
    uint32_t present_exec_id =
        exec_id ? maps_exec_id(target->maps, pid) : maps_watch(target->maps, pid);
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
    epoll_ctl(target->processes.exits_fd, EPOLL_CTL_ADD, pidfd, &event);
    vec_push(&target->processes.all, process);
    table_put(&target->processes.by_pid, (uint64_t)pid, process);
    return process;
}

void processes_retire(struct target *target, struct process *process)
{
    struct processes *processes = &target->processes;
    if (maps_exec_id(target->maps, process->pid) == process->exec_id)
        maps_unwatch(target->maps, process->pid);
    maps_set_ready(target->maps, process->exec_id, false);
    count_cpu(processes, process);
    epoll_ctl(processes->exits_fd, EPOLL_CTL_DEL, process->pidfd, NULL);
    close(process->pidfd);
    table_remove(&processes->by_pid, (uint64_t)process->pid);
    for (size_t i = 0; i < processes->all.count; i++)
        if (processes->all.items[i] == process)
            vec_swap_remove(&processes->all, i);
    process->gone_ns = clock_monotonic_ns();
    vec_push(&processes->gone, process);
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

void processes_refresh_target(struct target *target)
{
    struct processes *processes = &target->processes;
    struct process *process = processes_get(target, processes->pid);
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

void processes_set_target(struct target *target, const struct process *process)
{
    struct processes *processes = &target->processes;
    const struct space *space = process->space;
    processes->pid = process->pid;
    processes->executable = arena_strdup(
        target->arena, space && space->module_count ? image_path(space->modules[0].image) : "");
    processes_refresh_target(target);
}
