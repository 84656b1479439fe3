/* The maps. A size of 1 is set at load time. None is per CPU, so none grows with the machine. */
#pragma once

#include "bpf/episodes.h"
#include "bpf/machine.bpf.h"

struct pd_control control;
/* A quick filter for the scheduler's tracepoints: set for the kernel's id of each target process,
 * modulo the size. */
__u8 process_marks[8192];
/* Set for each bucket of open calls in which a goroutine's call has begun, until the collectors
 * have looked there. */
__u8 fiber_call_marks[PD_MOST_BUCKETS] __attribute__((aligned(8)));

/* Where a probe was hit, in terms of the call that it concerns. */
struct place {
    __u64 address; /* of the return address */
    __u64 frame;   /* the same, in terms that hold when Go moves the stack */
    __u64 fiber;
    __u64 key_base;
    __u64 return_address; /* 0 until it is known */
    __u32 uncovered;      /* as in struct pd_call */
    __u32 undecided;      /* PD_UNDECIDED or 0 */
};

/* What is being reported about a call, a span or an event. */
struct outcome {
    __u64 start_ns, total_ns, step_ns;
    __u64 nested_ns; /* of total_ns, the cost of probes */
    __u64 text_id;
    __u64 frame;
    __u32 kind, point;
};

/* A thread's part in budget.bpf.h. */
struct budget {
    __u64 reviewed_ns, reviewed_cost_ns;
    struct pd_usage usage; /* at the last review */
    __u64 stolen_ns;       /* its CPU's, at the last review */
    struct pd_debts debts;
    __u64 window_cost_ns, window_available_ns;
    __u64 turn, turn_cost_ns, turn_cpu_ns; /* of the counting turn that is under way */
    __u64 recent_cost_ns, recent_cpu_ns;   /* moving sums of its last steps */
    struct pd_counted counted;
    __u64 io_bytes; /* at the last review */
    __u64 passed;   /* calls that it has counted since the last review */
};

struct thread {
    __u64 direct_key, cost_ns; /* as in struct pd_thread */
    __u64 review_at_cost_ns;
    __u64 blocked_ns;             /* in all */
    struct pd_handle top;         /* its innermost open call, as far as is known */
    struct pd_handle thrown_from; /* its `top` when it last threw an exception */
    __u64 stack_top, stack_reach;
    __u64 key_seed; /* tells its process image from others in the keys of open calls */
    __u32 pid, tid, exec_id;
    __u32 last_site, last_serial, last_cost_ns;
    __u32 rng, key;
    struct pd_handle last_span; /* that it began and that stays on it */
    __u64 unfollowed_until_ns;  /* `blocked_ns` lacks some waits from before then */
    /* These are here since old kernels leave little room on the stack. */
    struct place place;
    struct outcome outcome;
    struct budget budget;
    struct pd_call scratch; /* for an event, or a call that gets no slot */
};

/* A blocked thread's stack is kept in two pieces, since few need the second. Each fits a block of
 * the kernel's allocator, which has only one or two at hand inside the scheduler. */
enum {
    SHALLOW_BYTES = 7 * PD_STACK_BLOCK
};

struct shallow_copy {
    char stack[SHALLOW_BYTES];
    char path[PD_PATH_BYTES]; /* that its system call was given */
};

struct deep_copy {
    char stack[PD_STACK_BYTES - SHALLOW_BYTES];
};

union blank {
    struct deep_copy deep_copy;
    struct thread thread;
    struct pd_text text;
};

#define MAP(name, map_type, flags, key_type, value_type, entries) \
    struct {                                                      \
        __uint(type, map_type);                                   \
        __uint(map_flags, flags);                                 \
        __uint(max_entries, entries);                             \
        __type(key, key_type);                                    \
        __type(value, value_type);                                \
    } name SEC(".maps")

#define ARRAY(name, accessor, value_type)                                \
    MAP(name, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, value_type, 1); \
    static __always_inline __typeof__(value_type) *accessor(__u32 index) \
    {                                                                    \
        return bpf_map_lookup_elem(&(name), &index);                     \
    }

#define HASH(name, key_type, value_type, entries) \
    MAP(name, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, key_type, value_type, entries)

#define RING(name)                          \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, 4096);          \
    } name SEC(".maps")

ARRAY(sites, site_at, struct pd_site)
ARRAY(actions, action_at, struct pd_action)
ARRAY(layouts, layout_at, struct pd_layout)
ARRAY(rows, row_at, struct pd_row)
ARRAY(figures, figures_at, struct pd_figures)
ARRAY(chunks, chunk_at, struct pd_chunk)
ARRAY(buckets, bucket_at, struct pd_bucket)
ARRAY(calls, call_at, struct pd_call)
ARRAY(nodes, node_at, struct pd_node)
ARRAY(splits, split_at, struct pd_split)
ARRAY(thread_direct_slots, thread_direct_slot_at, struct thread)
ARRAY(cell_direct_slots, cell_direct_slot_at, struct pd_cell)
ARRAY(births, birth_at, struct pd_birth)
ARRAY(watchpoints, watchpoint_at, struct pd_watchpoint)
ARRAY(blanks, blank_at, union blank)

HASH(processes, __u32, __u32, 8192);        /* pid to exec id */
HASH(ready_exec_ids, __u32, __u32, 8192);   /* process images that have all of their probes */
HASH(threads, __u32, struct thread, 65536); /* by the kernel's own thread id */
HASH(texts, __u64, struct pd_text, 8192);   /* by slot, or by scratch_text_id */
HASH(node_ids, struct pd_node_key, __u32, 1);
HASH(split_ids, struct pd_split_key, __u32, 1);
HASH(cells, __u64, struct pd_cell, 65536);
HASH(callers, struct pd_caller_key, struct pd_caller, PD_MAX_CALLERS);
HASH(covered, struct pd_caller_key, __u32, PD_MAX_CALLERS); /* callers that have an exit site */
HASH(jumps, __u64, __u32, 65536);                           /* a set of pd_jump_key */
MAP(fiber_tops, BPF_MAP_TYPE_LRU_HASH, 0, __u64, struct pd_handle, 1);
MAP(cut_calls, BPF_MAP_TYPE_LRU_HASH, 0, __u64, struct pd_cut_call, 1);
MAP(activities, BPF_MAP_TYPE_LRU_HASH, 0, __u32, struct pd_activity, 1); /* by visible tid */

RING(notices);
RING(evidence);
RING(log_records);
RING(samples);
RING(episodes);

/* Programs can be preempted, so every shared counter is atomic. */
#define ADD(place, amount) ((void)__sync_fetch_and_add(&(place), amount))
#define NEXT(counter) (__sync_fetch_and_add(&(counter), 1) + 1)

static __always_inline void lose(enum pd_loss loss)
{
    ADD(control.lost[loss], 1);
}

static __always_inline bool ring_fills_over(void *ring, __u64 quarters)
{
    return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
           bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 4 * quarters;
}

/* A wake-up costs the target more than the probe, so the collectors mostly look by themselves. */
static __always_inline __u64 wake_if_filling(void *ring)
{
    __u64 waiting = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    __u64 mark = bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 16;
    return waiting > mark && waiting < 2 * mark ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}
