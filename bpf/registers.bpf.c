/* Reads the user registers that the kernel saved when a thread last entered it. */
#include "bpf/registers.h"

#include "bpf/machine.bpf.h"

/* In the reader's pid namespace. Before Linux 6.1 an iterator visits every task, so the program
 * has to pick the thread out. */
int wanted_tid;

/* The iterator visits only tasks that have a number in the reader's namespace. */
static int tid_for_reader(struct task_struct *task)
{
    struct task_struct *reader = (struct task_struct *)bpf_get_current_task();
    __u64 level = BPF_CORE_READ(reader, thread_pid, level);
    struct upid *number = pid_at_level(BPF_CORE_READ(task, thread_pid), level);
    return BPF_CORE_READ(number, nr);
}

static __u64 switches(struct task_struct *task)
{
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* By a signal, a tracer or either version of the cgroup freezer. */
static int is_stopped(struct task_struct *task)
{
    return BPF_CORE_READ(task, __state) & TASK_IS_STOPPED ||
           BPF_CORE_READ(task, flags) & TASK_IS_FROZEN ||
           (bpf_core_field_exists(task->frozen) && BPF_CORE_READ_BITFIELD_PROBED(task, frozen));
}

SEC("iter/task")
int read_registers(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || tid_for_reader(task) != wanted_tid)
        return 0;

    struct register_record record = {.switches_before = switches(task)};
    /* Kernels built for one CPU lack the member, and there the reader is the one that runs. */
    if (bpf_core_field_exists(task->on_cpu))
        record.on_cpu = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
    if (bpf_probe_read_kernel(record.pt_regs, sizeof(record.pt_regs),
                              (void *)bpf_task_pt_regs(task)))
        return 0;
    record.is_stopped = is_stopped(task);
    record.switches_after = switches(task);
    bpf_seq_write(context->meta->seq, &record, sizeof(record));
    return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
