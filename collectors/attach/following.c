#include "collectors/attach/following.h"

#include "base/clock.h"
#include "collectors/attach/libraries.h"
#include "collectors/attach/linking.h"
#include "collectors/in_flight/open_calls.h"
#include "collectors/proc/task.h"
#include "collectors/session/engine.h"
#include "collectors/target/threads.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    /* Past so many links waiting for the kernel to remove them, new processes are left alone. */
    MOST_CLOSING_MULTI = 4000,
    MOST_CLOSING_PERF = 64,
};

/* A main thread often ends just before the others, and then there is nothing to renew. */
#define RENEW_DELAY_NS (5 * NS_PER_MS)

static void mark(struct engine *engine, enum mark_kind kind, const struct process *process)
{
    journal_mark(&engine->journal, (struct mark){
                                       .elapsed_ns = clock_monotonic_ns() - engine->started_ns,
                                       .kind = kind,
                                       .pid = process->pid,
                                       .text = process->name,
                                   });
}

static void link_process(struct engine *engine, struct process *process, bool renew)
{
    struct error error = {0};
    if (linking_update(engine, process, renew, &error) || !task_live_thread(process->pid))
        return;
    processes_count_unfollowed(engine);
    journal_note(&engine->journal, "%s", error.message);
}

/* A process has a new image, by fork or by exec. */
static void link_new_image(struct engine *engine, struct process *process)
{
    size_t most = engine->features.method == LINK_MULTI ? MOST_CLOSING_MULTI : MOST_CLOSING_PERF;
    if (link_closer_backlog(engine->closer) > most) {
        processes_count_unfollowed(engine);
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

static void on_exec(struct engine *engine, struct process *process, uint32_t exec_id)
{
    maps_set_ready(engine->maps, process->exec_id, false);
    process->exec_id = exec_id;
    process->anchor_tid = process->pid;
    process->stacks_searched = process->is_forked = false;
    process->image_since_ns = clock_monotonic_ns();
    space_release(process->space);
    process->space = NULL;
    link_new_image(engine, process);
    libraries_catch_up(engine, process);
    threads_exec(engine, process);
    if (process->pid == engine->processes.pid)
        processes_set_target(engine, process);
    mark(engine, MARK_EXEC, process);
}

static void on_fork(struct engine *engine, pid_t pid, uint32_t exec_id,
                    const struct pd_notice *notice)
{
    struct process *process = processes_add(engine, pid, exec_id);
    if (!process) {
        if (errno != ESRCH)
            processes_count_unfollowed(engine);
        return;
    }
    link_new_image(engine, process);
    /* With another exec id, it has gone on to another program already. */
    process->is_forked = notice->kind == PD_NOTICE_FORK && notice->address == exec_id;
    if (!process->is_forked)
        process->image_since_ns = clock_monotonic_ns();
    snprintf(process->name, sizeof process->name, "%.15s", notice->name);
    const struct process *parent = processes_get(engine, (pid_t)notice->subject);
    if (process->is_forked && parent && parent->space)
        libraries_inherit(process, parent);
    else
        libraries_catch_up(engine, process);
    threads_start(engine, process, pid, notice->name, (int64_t)notice->at_ns);
    mark(engine, MARK_FORK, process);
}

/* Notices only say where to look. The kernel's map of exec ids says what is so now. */
static void on_new_image(struct engine *engine, const struct pd_notice *notice)
{
    pid_t pid = (pid_t)notice->pid;
    uint32_t exec_id = maps_exec_id(engine->maps, pid);
    struct process *process = processes_get(engine, pid);
    if (process && exec_id != process->exec_id && has_ended(process)) {
        processes_retire(engine, process);
        process = NULL;
    }
    if (process && notice->kind == PD_NOTICE_EXEC && strcmp(process->name, notice->name) != 0) {
        snprintf(process->name, sizeof process->name, "%.15s", notice->name);
        threads_exec(engine, process);
        process->next_read_ns = process->next_look_ns = 0;
    }
    if (process && exec_id == process->exec_id)
        return;
    processes_note_new_code(engine, pid, false);
    if (exec_id && process)
        on_exec(engine, process, exec_id);
    else if (exec_id)
        on_fork(engine, pid, exec_id, notice);
}

static void renew_later(struct process *process, int64_t at_ns)
{
    if (!process->renew_at_ns || at_ns < process->renew_at_ns)
        process->renew_at_ns = at_ns;
}

void following_on_notice(struct engine *engine, const struct pd_notice *notice)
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

void following_on_exits(struct engine *engine)
{
    struct epoll_event events[64];
    for (int count;
         (count = epoll_wait(engine->processes.exits_fd, events, COUNT_OF(events), 0)) > 0;) {
        for (int i = 0; i < count; i++) {
            mark(engine, MARK_EXIT, events[i].data.ptr);
            processes_retire(engine, events[i].data.ptr);
        }
    }
}

static void renew(struct engine *engine, struct process *process, int64_t now_ns)
{
    pid_t tid = task_live_thread(process->pid);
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
    uint64_t lost = SHARED_LOAD(engine->maps->control->lost[PD_LOST_PROCESS_EVENTS]);
    if (lost == engine->processes.lost_notices_seen)
        return;
    engine->processes.lost_notices_seen = lost;
    struct task_ids pids = {0};
    maps_each_entry(engine->maps->processes_fd, sizeof(pid_t), sizeof(uint32_t), collect_pid,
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

int64_t following_maintain(struct engine *engine, int64_t now_ns)
{
    struct processes *processes = &engine->processes;
    recover_lost_notices(engine);
    processes_forget_gone(processes, now_ns);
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
