#include "collectors/attach/following.h"

#include "base/clock.h"
#include "collectors/attach/libraries.h"
#include "collectors/attach/linking.h"
#include "collectors/attach/liveness.h"
#include "collectors/proc/task.h"
#include "collectors/target/processes.h"
#include "collectors/target/threads.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    /* Past so many links waiting for the kernel to remove them, new processes are left alone. */
    MOST_CLOSING_MULTI = 4000,
    MOST_CLOSING_PERF = 64,
    MOST_GENERATIONS = 64,
};

/* A main thread often ends just before the others, and then there is nothing to renew. */
#define RENEW_DELAY_NS (5 * NS_PER_MS)

static struct process *add(struct probes *probes, pid_t pid, uint32_t exec_id)
{
    struct process *process = processes_add(probes->target, pid, exec_id);
    if (process)
        process->attachment = xcalloc(1, sizeof *process->attachment);
    return process;
}

void following_detach(struct probes *probes, struct process *process)
{
    linking_drop(probes, process);
    process_liveness_destroy(process->attachment->liveness);
    free(process->attachment);
    process->attachment = NULL;
}

static void retire(struct probes *probes, struct process *process)
{
    processes_retire(probes->target, process);
    following_detach(probes, process);
    threads_end_process(probes->target, process->pid);
}

static void mark(struct probes *probes, enum mark_kind kind, const struct process *process)
{
    journal_mark(&probes->target->journal,
                 (struct mark){
                     .elapsed_ns = clock_monotonic_ns() - probes->target->started_ns,
                     .kind = kind,
                     .pid = process->pid,
                     .text = process->name,
                 });
}

static void link_process(struct probes *probes, struct process *process, bool renew)
{
    struct error error = {0};
    if (linking_update(probes, process, renew, &error) || !task_live_thread(process->pid))
        return;
    processes_count_unfollowed(probes->target);
    journal_note(&probes->target->journal, "%s", error.message);
}

/* A process has a new image, by fork or by exec. */
static void link_new_image(struct probes *probes, struct process *process)
{
    size_t most = probes->features.method == LINK_MULTI ? MOST_CLOSING_MULTI : MOST_CLOSING_PERF;
    if (link_closer_backlog(probes->closer) > most) {
        processes_count_unfollowed(probes->target);
        journal_note(&probes->target->journal,
                     "some new processes are not probed: they come faster than "
                     "this kernel can remove probes");
        linking_drop(probes, process);
        return;
    }
    link_process(probes, process, true);
}

static bool has_ended(const struct process *process)
{
    return poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0;
}

static void on_exec(struct probes *probes, struct process *process, uint32_t exec_id)
{
    maps_set_ready(probes->maps, process->exec_id, false);
    process->exec_id = exec_id;
    process->anchor_tid = process->pid;
    process->stacks_searched = process->is_forked = false;
    process->image_since_ns = clock_monotonic_ns();
    space_release(process->space);
    process->space = NULL;
    link_new_image(probes, process);
    libraries_catch_up(probes, process);
    threads_exec(probes->target, process);
    if (process->pid == probes->target->processes.pid)
        processes_set_target(probes->target, process);
    mark(probes, MARK_EXEC, process);
}

static void on_fork(struct probes *probes, pid_t pid, uint32_t exec_id,
                    const struct pd_notice *notice)
{
    struct process *process = add(probes, pid, exec_id);
    if (!process) {
        if (errno != ESRCH)
            processes_count_unfollowed(probes->target);
        return;
    }
    link_new_image(probes, process);
    /* With another exec id, it has gone on to another program already. */
    process->is_forked = notice->kind == PD_NOTICE_FORK && notice->address == exec_id;
    if (!process->is_forked)
        process->image_since_ns = clock_monotonic_ns();
    snprintf(process->name, sizeof process->name, "%.15s", notice->name);
    const struct process *parent = processes_get(probes->target, (pid_t)notice->subject);
    if (process->is_forked && parent && parent->space)
        libraries_inherit(process, parent);
    else
        libraries_catch_up(probes, process);
    threads_start(probes->target, process, pid, notice->name, (int64_t)notice->at_ns);
    mark(probes, MARK_FORK, process);
}

/* Notices only say where to look. The kernel's map of exec ids says what is so now. */
static void on_new_image(struct probes *probes, const struct pd_notice *notice)
{
    pid_t pid = (pid_t)notice->pid;
    uint32_t exec_id = maps_exec_id(probes->maps, pid);
    struct process *process = processes_get(probes->target, pid);
    if (process && exec_id != process->exec_id && has_ended(process)) {
        retire(probes, process);
        process = NULL;
    }
    if (process && notice->kind == PD_NOTICE_EXEC && strcmp(process->name, notice->name) != 0) {
        snprintf(process->name, sizeof process->name, "%.15s", notice->name);
        threads_exec(probes->target, process);
        process->attachment->next_read_ns = process->attachment->next_look_ns = 0;
    }
    if (process && exec_id == process->exec_id)
        return;
    libraries_note_new_code(probes, pid, false);
    if (exec_id && process)
        on_exec(probes, process, exec_id);
    else if (exec_id)
        on_fork(probes, pid, exec_id, notice);
}

static void renew_later(struct process *process, int64_t at_ns)
{
    if (!process->attachment->renew_at_ns || at_ns < process->attachment->renew_at_ns)
        process->attachment->renew_at_ns = at_ns;
}

void following_on_notice(struct probes *probes, const struct pd_notice *notice)
{
    struct process *process = processes_get(probes->target, (pid_t)notice->pid);
    if (notice->kind == PD_NOTICE_THREAD_START) {
        if (process)
            threads_start(probes->target, process, (pid_t)notice->tid, notice->name,
                          (int64_t)notice->at_ns);
    } else if (notice->kind == PD_NOTICE_THREAD_END) {
        threads_end(probes->target, (pid_t)notice->tid, notice->name, (int64_t)notice->at_ns);
        if (process && process->anchor_tid == (pid_t)notice->tid)
            renew_later(process, (int64_t)notice->at_ns + RENEW_DELAY_NS);
    } else if (notice->kind == PD_NOTICE_EXEC || probes->options.children) {
        on_new_image(probes, notice);
    } else if (probes->features.method == LINK_MULTI &&
               (process = processes_get(probes->target, (pid_t)notice->subject))) {
        /* The child has inherited breakpoints that serve nobody. Closing a link clears them. */
        renew_later(process, process->attachment->renewed_ns + NS_PER_S / 2);
    }
}

void following_on_exits(struct probes *probes)
{
    struct epoll_event events[64];
    for (int count; (count = epoll_wait(probes->target->processes.exits_fd, events,
                                        COUNT_OF(events), 0)) > 0;) {
        for (int i = 0; i < count; i++) {
            mark(probes, MARK_EXIT, events[i].data.ptr);
            retire(probes, events[i].data.ptr);
        }
    }
}

static void renew(struct probes *probes, struct process *process, int64_t now_ns)
{
    pid_t tid = task_live_thread(process->pid);
    process->attachment->renew_at_ns = 0;
    process->attachment->renewed_ns = now_ns;
    if (!tid)
        return;
    bool had_gap = tid != process->anchor_tid &&
                   (probes->features.method == LINK_PERF || process->anchor_tid != process->pid);
    if (had_gap) {
        journal_note(&probes->target->journal,
                     "calls may have been missed for a moment, while probes were "
                     "moved from a thread that had ended");
        probes->listener.on_gap(probes->listener.context, process->pid);
    }
    process->anchor_tid = tid;
    link_process(probes, process, true);
}

static void collect_pid(void *context, const void *key, const void *value)
{
    (void)value;
    struct task_ids *pids = context;
    vec_push(pids, *(const pid_t *)key);
}

static void recover_lost_notices(struct probes *probes)
{
    uint64_t lost = SHARED_LOAD(probes->maps->control->lost[PD_LOST_PROCESS_EVENTS]);
    if (lost == probes->lost_notices_seen)
        return;
    probes->lost_notices_seen = lost;
    struct task_ids pids = {0};
    maps_each_entry(probes->maps->processes_fd, sizeof(pid_t), sizeof(uint32_t), collect_pid,
                    &pids);
    vec_each(pid, &pids) {
        struct task_stat stat = {0};
        struct pd_notice notice = {.kind = PD_NOTICE_EXEC, .pid = (uint32_t)*pid};
        notice.at_ns = (uint64_t)clock_monotonic_ns();
        task_stat_read(*pid, 0, &stat);
        snprintf(notice.name, sizeof notice.name, "%.15s", stat.name);
        on_new_image(probes, &notice);
    }
    vec_finish(&pids);
    threads_recheck(probes->target);
}

int64_t following_maintain(struct probes *probes, int64_t now_ns)
{
    struct processes *processes = &probes->target->processes;
    recover_lost_notices(probes);
    processes_forget_gone(processes, now_ns);
    int64_t next_ns = INT64_MAX;
    vec_each(each, &processes->all) {
        struct process *process = *each;
        if (process->attachment->renew_at_ns && process->attachment->renew_at_ns <= now_ns)
            renew(probes, process, now_ns);
        if (process->attachment->next_look_ns <= now_ns)
            libraries_look(probes, process, now_ns);
        next_ns = MIN(next_ns, process->attachment->next_look_ns);
        if (process->attachment->renew_at_ns)
            next_ns = MIN(next_ns, process->attachment->renew_at_ns);
    }
    return next_ns;
}

static bool add_running(struct probes *probes, pid_t pid, struct error *error)
{
    if (processes_get(probes->target, pid))
        return true;
    struct process *process = add(probes, pid, 0);
    if (!process)
        return error_system(error, errno, "cannot follow process %d", pid);
    struct task_stat stat = {0};
    task_stat_read(pid, 0, &stat);
    snprintf(process->name, sizeof process->name, "%.15s", stat.name);
    process->anchor_tid = task_live_thread(pid);
    process_start_cpu_clock(process);
    if (!libraries_read(probes, process, error)) {
        retire(probes, process);
        return false;
    }
    threads_add_process(probes->target, process);
    return true;
}

bool following_add_target(struct probes *probes, pid_t pid, struct error *error)
{
    if (!add_running(probes, pid, error))
        return false;
    if (!processes_get(probes->target, probes->target->processes.pid) ||
        probes->target->processes.pid == pid)
        processes_set_target(probes->target, processes_get(probes->target, pid));
    return true;
}

/* Returns whether it found a child that was not known. Once a process is known the kernel reports
 * its forks, so going round until nothing is new leaves no gap. */
static bool add_children(struct probes *probes, struct table *tried)
{
    struct task_ids pids = {0};
    task_list(0, &pids);
    bool found = false;
    vec_each(pid, &pids) {
        struct task_stat stat;
        if (*pid == getpid() || processes_get(probes->target, *pid) ||
            table_get(tried, (uint64_t)*pid) || !task_stat_read(*pid, 0, &stat) ||
            !processes_get(probes->target, stat.parent_pid))
            continue;
        table_put(tried, (uint64_t)*pid, tried);
        struct error error = {0};
        if (add_running(probes, *pid, &error)) {
            found = true;
        } else if (task_live_thread(*pid)) {
            processes_count_unfollowed(probes->target);
            journal_note(&probes->target->journal, "a child is not probed: %s", error.message);
        }
    }
    vec_finish(&pids);
    return found;
}

void following_add_descendants(struct probes *probes)
{
    struct table tried = {0};
    for (int round = 0; probes->options.children && round < MOST_GENERATIONS; round++)
        if (!add_children(probes, &tried))
            break;
    table_finish(&tried);
}
