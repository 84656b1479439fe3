/*
 * The program behind every uprobe, and three tracepoints that follow the target's threads and
 * children. They only read the target.
 */
#include "bpf/budget.bpf.h"
#include "bpf/calls.bpf.h"
#include "bpf/coroutines.bpf.h"
#include "bpf/escapes.bpf.h"
#include "bpf/readying.bpf.h"
#include "bpf/thread_states.bpf.h"
#include "bpf/timeline.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * A link is replaced by making its successor first, so that no call is missed, and for a moment a
 * site has both. The kernel runs the newer one first, which lets the older one stand back.
 */
static __always_inline bool already_handled(struct thread *thread, __u32 site, __u32 serial)
{
    __u32 newer_by = (thread->last_serial - serial) & PD_MASK(PD_SERIAL_BITS);
    if (RARELY(thread->last_site == site) && newer_by && newer_by < 1U << (PD_SERIAL_BITS - 1))
        return true;
    thread->last_site = site;
    thread->last_serial = serial;
    return false;
}

/* Charges the hit to its site and thread. False if it is not ours to act on. */
HOT bool hit_admit(struct thread *thread, struct pd_site *site, __u64 cookie)
{
    /* The exec id rules out a link from before an exec, and one for a parent whose memory is
     * shared.
     */
    if (RARELY(thread->exec_id != (cookie >> PD_SITE_BITS & PD_MASK(PD_EXEC_ID_BITS)) ||
               already_handled(thread, cookie & PD_MASK(PD_SITE_BITS),
                               cookie >> (PD_SITE_BITS + PD_EXEC_ID_BITS))))
        return false;
    __u64 weight = sample_weight(thread, site->hits);
    if (RARELY(weight))
        ADD(site->hits, weight);
    thread->last_cost_ns = site->cost_ns;
    thread->cost_ns += thread->last_cost_ns;
    if (RARELY(thread->cost_ns >= thread->review_at_cost_ns))
        budget_review(thread, site);
    return true;
}

HOT int action_run(struct thread *thread, const struct pd_action *action,
                   const struct pt_regs *regs, enum route route)
{
    const struct hit hit = hit_of(regs);
    if (action->condition != PD_ALWAYS && !condition_holds(action->condition, hit.flags))
        return 0;
    struct place *place = &thread->place;
    place_init(place, thread, action, &hit);
    switch (action->kind) {
    case PD_ACTION_ENTRY:
        return call_enter(thread, action, place, route);
    case PD_ACTION_RETURNED:
        place->return_address = hit.address - action->past_return;
        __attribute__((fallthrough));
    case PD_ACTION_EXIT:
        return call_exit(thread, action, route);
    case PD_ACTION_LONGJMP:
    case PD_ACTION_THROW:
    case PD_ACTION_CATCH:
        return calls_escape(thread, place, action->kind);
    case PD_ACTION_COROUTINE:
        return coroutine_act(thread, action);
    case PD_ACTION_ABANDON:
        return slot_abandon(thread, slot_find(pd_slot_key(place->key_base, 0)));
    case PD_ACTION_READY:
        return fiber_readied(thread);
    case PD_ACTION_EVENT:
        /* An event's caller is the function that holds it. */
        place->return_address = hit.address + 1;
        return event_fire(thread, action, place);
    default:
        return mark_leave(place, action->kind);
    }
}

/*
 * From Linux 6.13 on, many kernels move large frames to a stack of the CPU's, although a uprobe's
 * program can be preempted. Two threads would then share frames, and could crash the kernel. They
 * leave any program that has a tail call on the thread's stack, even if that call is dead code.
 */
static __always_inline void keep_frames_on_the_threads_stack(struct pt_regs *regs)
{
    static const volatile bool never = false;
    if (never)
        bpf_tail_call(regs, NULL, 0);
}

/* It always returns 0: anything else would make the kernel remove the probe or record a sample. */
SEC("uprobe")
int on_hit(struct pt_regs *regs)
{
    if (RARELY(!control.counting)) {
        keep_frames_on_the_threads_stack(regs);
        return 0;
    }
    __u64 cookie = bpf_get_attach_cookie(regs);
    struct pd_site *site = site_at(cookie & PD_MASK(PD_SITE_BITS));
    __u32 index = site ? site->first_action : 0;
    const struct pd_action *action = action_at(index);
    if (RARELY(!index || !action))
        return 0;
    struct thread *thread = thread_direct(bpf_get_current_task_btf()->pid);
    if (MOSTLY(thread && !action->next)) {
        if (hit_admit(thread, site, cookie))
            action_run(thread, action, regs, INLINE);
        return 0;
    }
    thread = thread_current();
    if (!thread || !hit_admit(thread, site, cookie))
        return 0;
    for (int i = 0; i < PD_MAX_ACTIONS && action; i++) {
        action_run(thread, action, regs, BY_CALL);
        index = action->next;
        action = index ? action_at(index) : NULL;
    }
    return 0;
}

/* Run once, by perfdash itself. */
SEC("raw_tp")
int learn_namespace(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    control.pid_level = BPF_CORE_READ(pid, level);
    struct upid *upid = pid_at_level(pid, control.pid_level);
    control.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
    return 0;
}

static __always_inline __u32 give_new_exec_id(__u32 pid)
{
    __u32 exec_id = pd_exec_id(NEXT(control.last_exec_id));
    if (bpf_map_update_elem(&processes, &pid, &exec_id, BPF_ANY) != 0)
        lose(PD_LOST_PROCESSES);
    return exec_id;
}

/* In the parent, whose stack the child starts with. */
static __always_inline void birth_record(__u32 exec_id)
{
    struct pd_birth *birth = birth_at(pd_birth_index(exec_id));
    if (!birth)
        return;
    birth->exec_id = exec_id;
    birth->stack_pointer = user_stack_pointer();
    birth->stack_address = birth->stack_pointer & -(__u64)PD_STACK_BLOCK;
    /* By blocks, since a read that passes the top of the stack fails whole. */
    for (__u64 done = 0; done < sizeof birth->stack; done += PD_STACK_BLOCK)
        bpf_probe_read_user((char *)birth->stack + done, PD_STACK_BLOCK,
                            (const char *)birth->stack_address + done);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *child = (struct task_struct *)context->args[1];
    __u32 parent = visible_pid((struct task_struct *)context->args[0]);
    if (!bpf_map_lookup_elem(&processes, &parent))
        return 0;
    struct pd_notice notice = {.pid = visible_pid(child), .tid = visible_tid(child)};
    bool is_process = notice.pid == notice.tid;
    if (is_process && control.follow_children) {
        notice.address = give_new_exec_id(notice.pid);
        birth_record(notice.address);
        process_mark(child);
    }
    notice.kind = is_process ? PD_NOTICE_FORK : PD_NOTICE_THREAD_START;
    notice.subject = parent;
    bpf_get_current_comm(notice.name, sizeof notice.name);
    send_notice(&notice, is_process);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    __u32 pid = visible_pid((struct task_struct *)context->args[0]);
    if (!bpf_map_lookup_elem(&processes, &pid))
        return 0;
    /* A thread that is not the main one takes over the main one's id. */
    thread_forget((__u32)context->args[1]);
    thread_forget((__u32)bpf_get_current_pid_tgid());
    thread_clock_forget((__u32)context->args[1]);
    thread_clock_forget((__u32)bpf_get_current_pid_tgid());
    give_new_exec_id(pid);
    struct pd_notice notice = {.kind = PD_NOTICE_EXEC, .pid = pid, .tid = pid};
    bpf_get_current_comm(notice.name, sizeof notice.name);
    send_notice(&notice, true);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];
    thread_forget((__u32)bpf_get_current_pid_tgid());
    thread_clock_forget((__u32)bpf_get_current_pid_tgid());
    __u32 pid = visible_pid(task);
    if (!bpf_map_lookup_elem(&processes, &pid))
        return 0;
    struct pd_notice notice = {
        .kind = PD_NOTICE_THREAD_END,
        .pid = pid,
        .tid = visible_tid(task),
    };
    bpf_get_current_comm(notice.name, sizeof notice.name);
    /* The pid must not stay a target's once it is free for another process. */
    bool is_last = BPF_CORE_READ(task, signal, live.counter) == 0;
    if (is_last)
        bpf_map_delete_elem(&processes, &pid);
    /* Links can depend on the main thread. */
    send_notice(&notice, !is_last && notice.tid == pid);
    return 0;
}
