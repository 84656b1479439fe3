/* Seeing which goroutine makes another ready: collectors/why/readiers.h says when that is done. */
#pragma once

#include "bpf/thread_clocks.bpf.h"

enum {
    /* Its hits may take one part in so many of one CPU's time, and this much at a stretch. */
    READY_ONE_IN = 50,
    READY_BURST_NS = 2000000 * READY_ONE_IN,

    /* In Go's struct m, the goroutine that the thread runs is one of these words. */
    GO_CURRENT_FROM = 16,
    GO_CURRENT_TO = 32,
};

/* The runtime readies a goroutine on the thread's own stack, `system_fiber`. The thread also has
 * one for signals, which has never saved a stack pointer. */
VERIFIED_ONCE __u64 readier_find(__u64 system_fiber)
{
    __u64 thread = user_word(system_fiber + GO_THREAD_OFFSET);
    for (__u64 i = GO_CURRENT_FROM; i < GO_CURRENT_TO && thread; i++) {
        __u64 fiber = user_word(thread + i * sizeof fiber);
        if (fiber > PD_PAGE_BYTES && fiber != system_fiber &&
            user_word(fiber + GO_THREAD_OFFSET) == thread &&
            user_word(fiber + GO_SAVED_STACK_OFFSET))
            return fiber;
    }
    return 0;
}

/* Go's frame pointers lead from the thread's own stack on into the goroutine's. */
VERIFIED_ONCE int readier_frames_read(struct pd_readying *readying, __u64 frame_pointer)
{
    for (int i = 0; i < PD_READIER_FRAMES && readying && frame_pointer; i++) {
        readying->frames[i] = user_word(frame_pointer + sizeof frame_pointer);
        readying->frame_count = i + 1;
        frame_pointer = user_word(frame_pointer);
    }
    return 0;
}

/* At the start of the runtime's function whose first argument is the goroutine to ready. */
VERIFIED_ONCE int fiber_readied(const struct thread *thread)
{
    if (!thread)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    if (!rate_allows(&control.readies_due_ns, now, (__u64)thread->last_cost_ns * READY_ONE_IN,
                     READY_BURST_NS) &&
        !control.readies_are_dear) {
        control.readies_are_dear = 1;
        send_notice(&(struct pd_notice){.kind = PD_NOTICE_ALARM}, true);
    }
    const struct pt_regs *regs = user_registers();
    __u64 key = pd_stack_key(thread->exec_id, go_first_argument(regs));
    const struct pd_handle *top = bpf_map_lookup_elem(&fiber_tops, &key);
    if (!control.sample_period_ns && !(top && handle_is_open(top)))
        return 0;
    struct pd_readying *readying = bpf_ringbuf_reserve(&episodes, sizeof *readying, 0);
    if (!readying)
        return 0;
    readying->kind = PD_READYING;
    readying->frame_count = 0;
    readying->at_ns = now;
    readying->fiber = go_first_argument(regs);
    readying->readier = readier_find(hit_of(regs).fiber);
    readying->pid = thread->pid;
    readying->tid = thread->tid;
    readying->exec_id = thread->exec_id;
    readier_frames_read(readying, frame_pointer_of(regs));
    bpf_ringbuf_submit(readying, wake_if_filling(&episodes));
    return 0;
}
