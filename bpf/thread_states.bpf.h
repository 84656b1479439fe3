/* Two programs that the collectors run to see what the target's threads wait for right now. They
 * also see the waits that began before attach. */
#pragma once

#include "bpf/objects.bpf.h"
#include "bpf/thread_clocks.bpf.h"

struct pd_object asked_object;

/* Writes a struct pd_thread_state for each of the target's threads. */
SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 pid = task ? visible_pid(task) : 0;
    if (!task || !bpf_map_lookup_elem(&processes, &pid))
        return 0;
    process_mark(task);
    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
    struct pid *ids = BPF_CORE_READ(task, thread_pid);
    struct upid *own_id = pid_at_level(ids, BPF_CORE_READ(ids, level));
    __u32 state = task->__state;
    struct pd_thread_state thread = {
        .task = address_of(task),
        .switches = task->nvcsw + task->nivcsw,
        .cpu_ns = task->se.sum_exec_runtime,
        .fiber = hit_of(regs).fiber,
        .arguments = {syscall_argument(regs, 0), syscall_argument(regs, 1),
                      syscall_argument(regs, 2), syscall_argument(regs, 3)},
        .pid = pid,
        .tid = visible_tid(task),
        .own_tid = BPF_CORE_READ(own_id, nr),
        .syscall = syscall_of(regs),
        .state = state ? PD_BLOCKED : PD_RUNNING,
        .flags = state & TASK_IS_STOPPED ? PD_STOPPED : 0,
    };
    thread.flags |= BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? PD_ON_DISK : 0;
    __u32 key = task->pid;
    const struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &key);
    const struct thread *probed = thread_find(key);
    if (probed) {
        thread.blocked_ns = probed->blocked_ns;
        thread.unfollowed_until_ns = probed->unfollowed_until_ns;
    }
    if (bpf_core_field_exists(task->sched_info.run_delay))
        thread.waiting_ns = task->sched_info.run_delay;
    /* Had it left a CPU after the epoch in which it rested, that would have been seen. */
    if (clock && clock->has_rested && state)
        thread.since_ns = rest_end_ns(clock->since_ns);
    if (clock && !clock->has_rested) {
        thread.state = clock->state;
        thread.flags |= clock->flags;
        thread.since_ns = clock->since_ns;
    }
    bpf_seq_write(context->meta->seq, &thread, sizeof thread);
    return 0;
}

/* Its arguments are a task, one of its descriptors, and its pid, in case it has ended. */
SEC("raw_tp")
int describe_descriptor(struct bpf_raw_tracepoint_args *context)
{
    bool is_alive = visible_pid((struct task_struct *)context->args[0]) == context->args[2];
    return object_describe(&asked_object, context->args[0], is_alive ? (int)context->args[1] : -1);
}
