/*
 * What the kernel programs and the collectors share.
 *
 * A probe's cookie names a site, and a site has a list of actions. An entry action opens a call in
 * the table of open calls, under a key made from the call's frame; an exit action closes the calls
 * with that frame and adds their times to the figures of their rows. Index 0 of every array means
 * "none".
 */
#pragma once

#include "bpf/shared_x86.h"

enum {
    PD_MAX_ACTIONS = 16, /* at one site */
    PD_MAX_POINTS = 8,   /* span points at one function's entry, at its return or at one event */
    PD_MAX_DEPTH = 1000, /* probed calls open around a timed call */
    PD_MAX_CHAIN = 64,   /* calls that share one frame through tail jumps */
    PD_MAX_FIELDS = 8,
    PD_MAX_STEPS = 12,      /* from an operand to a field */
    PD_MAX_SPLITS = 64,     /* values of one row's `--by` field that the kernel keeps */
    PD_MAX_CALLERS = 32768, /* pairs of a row and a return address */
    PD_SLOWEST = 10,
    PD_RECENT = 5,
    PD_INNER = 4,
    PD_STRETCHES = 4,
    PD_HIDDEN_RETURNS = 8,

    PD_SUB_BUCKETS = 32,
    PD_OCTAVES = 48,
    PD_WAYS = 8,
    PD_BUCKET_CHOICES = 12,

    /* A thread's state, or a cell (one thread's figures for one row), is kept in an array, in the
     * *direct slot* that its key gives. Only if that is taken does it go to a hash map, where a
     * lookup costs ten times as much. */
    PD_THREAD_DIRECT_SLOTS = 1024,
    PD_CELL_DIRECT_SLOTS = 4096,

    PD_TEXT_BYTES = 2080, /* all string fields of one call */
    PD_LABEL_BYTES = 256, /* of a string that is a `--by` value or a span's key */
    PD_STACK_BLOCK = 1024,
    PD_STACK_BYTES = 32768,
    PD_BIRTH_STACK_BYTES = 4096,
    PD_BIRTHS = 256,
    PD_MOST_BUCKETS = 16384,

    /* Up to this count every hit and caller is counted; past it, one in PD_SAMPLE_EVERY is. */
    PD_EXACT_COUNT = 1024,
    PD_SAMPLE_EVERY = 16,

    PD_SPEED_TESTS = 32,

    PD_LONGEST_TICK_NS = 10000000, /* of the kernel's scheduler */

    PD_WHOLE = 1024, /* a share of 100% */
    PD_REVIEW_NS = 250000,
    PD_BURST_NS = 10000000, /* what a thread may owe before the guard is woken */
    PD_GAP_NS = 2000000,
    PD_SHARE_WINDOW_NS = 900000000,

    PD_SHORTEST_SAMPLE_PERIOD_NS = 15000000,
    PD_SAMPLE_STACK_BYTES = 8192,
    PD_WATCHPOINTS = 4096,
    PD_DISTURBED_NS = 100000, /* of probes inside a call, from which on limits allow for them */
};

/* A cookie holds the site, the exec id of the process image that the link was made for, and the
 * link's serial number. */
enum {
    PD_SITE_BITS = 22,
    PD_EXEC_ID_BITS = 22,
    PD_SERIAL_BITS = 20,
};

#define PD_MASK(bits) ((1U << (bits)) - 1)

/* Exec ids wrap around, and 0 means none, so they are odd. */
static inline __u32 pd_exec_id(__u64 number)
{
    return (__u32)(number * 2 + 1) & PD_MASK(PD_EXEC_ID_BITS);
}

/* In the order of the snapshot's enum loss. */
enum pd_loss {
    PD_LOST_LOG_RECORDS,
    PD_LOST_OPEN_CALLS,
    PD_LOST_DEEP_CALLS,
    PD_LOST_HISTOGRAM,
    PD_LOST_THREADS,
    PD_LOST_THREAD_ROWS,
    PD_LOST_TREE_PATHS,
    PD_LOST_SLOW_CALLS,
    PD_LOST_STACKS,
    PD_LOST_FIELDS,
    PD_LOST_PROCESSES,
    PD_LOST_PROCESS_EVENTS,
    PD_LOST_CALLERS,
    PD_LOST_SAMPLES,
    PD_LOST_EXPLANATIONS,
    PD_LOSS_COUNT,
};

/* What probes have cost beyond their allowance. */
struct pd_debts {
    __u64 all_ns, steady_ns;
    __u64 steady_cost_ns, steady_available_ns; /* sums since `steady_ns` was last 0 */
    __u64 recent_cost_ns, recent_available_ns; /* moving sums of the last few steps */
};

/* Between budget.bpf.h and the guard. Shares are parts of PD_WHOLE. */
struct pd_guard {
    /* Set by the guard. */
    __u32 steady_allowance, allowance; /* shares; 0 if there is no guard */
    __u32 cpus;                        /* that the target uses, as a share; at least one */
    __u32 counting_turn;               /* its number while one is under way, or 0 */
    __u32 turn;                        /* the same for a turn of either kind */
    __u64 turn_debt_ns;                /* at which the present turn must end; 0 between turns */

    /* Set by the kernel, and cleared by the guard. An alarm holds the share that raised it: for
     * the steady probes since their debt began, and for a turn in its last moments. */
    __u32 thread_alarm, target_alarm; /* for the steady probes */
    __u32 turn_alarm;
    __u32 saw_burst, worst_share;
    __u64 most_owed_ns;

    __u64 reviewed_ns;
    struct pd_debts debts;
};

struct pd_control {
    __u32 counting; /* set once every probe is in place */
    __u32 follow_children;
    __u32 logging;
    __u32 bucket_mask;
    __u32 spills, settled_spills; /* they differ while a call may be outside its first bucket */
    __u64 pid_level;
    __u64 pid_namespace; /* perfdash's own: every pid here is as seen from there */
    __u64 log_above_ns;
    __u64 speed_test_below; /* an entry runs a speed test if its thread's random number is below
                               this */
    __u64 sample_period_ns; /* 0 unless the thread watcher is looking for long calls */
    __u32 has_fibers;
    __u32 has_earlier_calls;  /* from before attach: the kernel does not know which threads are in
                                 them */
    __u32 has_agent_calls;    /* likewise: an agent in the target times them */
    __u32 has_hashed_threads; /* a thread has found its direct slot taken */
    __u32 lock_waiters;       /* threads that are blocked on a mutex inside a call */
    __u32 epoch;              /* see bpf/resting.bpf.h */
    __u32 readies_are_dear;   /* set by the kernel; see readying.bpf.h */

    /* The last index or number handed out. Both sides add to these atomically. */
    __u64 last_exec_id, last_figures, last_chunk, last_node, last_split, last_serial;
    __u64 has_hashed_cells; /* a cell has found its direct slot taken */
    __u64 lost[PD_LOSS_COUNT];
    /* What a fixed piece of work has lately taken on the target's CPUs; 0 at first. */
    __u32 speed_tests_ns[PD_SPEED_TESTS];
    struct pd_guard guard;
    /* When the next of each may come. */
    __u64 episodes_due_ns, long_episodes_due_ns, readies_due_ns;
    __u64 last_cut_ns; /* when a call last ended at its tail jump: see PD_ROW_CUT */
};

struct pd_site {
    __u32 first_action;
    __u32 cost_ns : 31;
    __u32 is_held_back : 1; /* only sampled or paused rows want it */
    __u64 hits;
};

/* A site's actions are listed in this order. */
enum pd_action_kind {
    PD_ACTION_ABANDON,  /* where a function catches what one of its inlined copies has thrown */
    PD_ACTION_RETURNED, /* an exit seen from the caller, a moment after it */
    PD_ACTION_ENTRY,
    PD_ACTION_LAP,
    PD_ACTION_CHAIN,
    PD_ACTION_EXIT,
    PD_ACTION_EVENT,
    PD_ACTION_LONGJMP, /* these three are in the runtime's functions */
    PD_ACTION_THROW,
    PD_ACTION_CATCH,
    PD_ACTION_COROUTINE, /* its `point` is an enum pd_coroutine_step */
    PD_ACTION_READY,     /* where the runtime makes a goroutine ready */
    PD_ACTION_POINT,     /* in a row's list, not a site's */
    PD_ACTION_WATCHED,   /* an exit seen by a watchpoint */
};

enum pd_coroutine_step {
    PD_COROUTINE_CREATE, /* its object has been allocated, and its body runs on from here */
    PD_COROUTINE_RESUME,
    PD_COROUTINE_SUSPEND, /* any exit of a function that runs its body */
    PD_COROUTINE_FREE,    /* such a function frees an object, which may be its own */
    PD_COROUTINE_DROP,
};

enum pd_action_flags {
    PD_FIBER = 1 << 0,      /* frames are relative to the top of the goroutine's stack */
    PD_MARKED = 1 << 1,     /* a lap or chain can lead to this entry */
    PD_UNTIMED = 1 << 2,    /* no exit will be seen */
    PD_TRAMPOLINE = 1 << 3, /* the exit is a return probe */
    PD_NO_RESULT = 1 << 4,  /* an exit that comes before the result is known */
    PD_LAST_POINT = 1 << 5,
    PD_CANCEL = 1 << 6,
    PD_KEYED = 1 << 7, /* a span paired by a field, not by thread */

    /* A coroutine's actions have these in place of a point's. */
    PD_RUST = PD_LAST_POINT,
    PD_WIDE_STATE = PD_CANCEL, /* of two bytes */
};

enum pd_point_flags {
    PD_POINT_HAS_KEY = 1 << 0,  /* it pairs by a field; without PD_KEYED, by the thread as well */
    PD_POINT_FALLBACK = 1 << 1, /* see struct span_point */
    PD_POINT_IN_TURN = 1 << 2,  /* its probe is an earlier point too, so none may be skipped */
};

struct pd_action {
    union {
        __u64 reach; /* entry: bit (body % 64) of each other body that it can jump to */
        struct {
            __u32 state_offset;
            union {
                __u16 first_state; /* in which a resumption begins a call */
                __u16 end_state;   /* at a suspension: from this one on, the call is complete */
            };
            __u16 object_register;
        } coroutine;
    };
    __u32 next;
    __u32 row;    /* an exit has one only if it is that row's tail jump: see PD_ROW_CUT */
    __u32 body;   /* entry and exit: a number for the function that holds the site */
    __u32 layout; /* entry and event: the fields to capture */
    __s32 frame_offset;
    /* The site's address less the return address, or the resume function's. In Rust, the object's
     * address less its register. */
    __s32 past_return;
    __u8 kind, condition, flags;
    /* Point; but an inlined copy has its depth in the first, and a coroutine's in the second. */
    __u8 point, key_field, point_flags;
    __u16 copy; /* 0, or what tells an inlined copy's calls from the others with their frame */
};

/* The call of an inlined copy has the frame and the return address of the function that holds it.
 * So its body stands for its caller. */
#define PD_INLINED_BODY (1U << 31)
#define PD_INLINED_CALLER (1ULL << 63)

static inline __u64 pd_copy_seed(__u64 stack_key, __u64 copy)
{
    return stack_key + (copy << 48);
}

static inline __u64 pd_caller_of(__u32 body, __u64 return_address)
{
    return body & PD_INLINED_BODY ? PD_INLINED_CALLER | body : return_address;
}

enum pd_operand_flags {
    PD_OPERAND_KNOWN = 1 << 0,
    PD_OPERAND_MEMORY = 1 << 1,
    PD_OPERAND_SIGNED = 1 << 2,
    PD_OPERAND_BASE = 1 << 3,
    PD_OPERAND_INDEX = 1 << 4,
};

/* base + index * scale + displacement, or what memory holds there. */
struct pd_operand {
    __s64 displacement;
    __u8 base, index; /* words of struct pt_regs */
    __u8 scale, shift, size, flags;
    __u8 padding[2];
};

enum pd_field_flags {
    PD_FIELD_SIGNED = 1 << 0,
    PD_FIELD_TEXT = 1 << 1,
    PD_FIELD_HAS_LENGTH = 1 << 2,
    PD_FIELD_HASHED = 1 << 3, /* a string whose number is to be a hash of it */
    PD_FIELD_AT_EXIT = 1 << 4,
    PD_FIELD_KEPT = 1 << 5,  /* its operand is read at the entry, and waits in its number */
    PD_FIELD_ARRAY = 1 << 6, /* a string that is whole at `size` bytes, even without a NUL */
};

/* A field is read with two numbers, a value and a length, which start as its operands. */
enum pd_step_kind {
    PD_STEP_LOAD,         /* the value becomes the `size` bytes at value + number */
    PD_STEP_LOAD_LENGTH,  /* the length does */
    PD_STEP_ADD,          /* the number is added to the value */
    PD_STEP_COUNT,        /* the length, an end address, becomes a count of `number`-byte items */
    PD_STEP_CHECK_INDEX,  /* the field is null unless the length is above the number */
    PD_STEP_TAKE_LENGTH,  /* the value becomes the length */
    PD_STEP_BITS,         /* the value becomes `size` of its bits, from bit `number` up */
    PD_STEP_VIRTUAL_BASE, /* the value moves by the offset at `number` in its table of methods */
    PD_STEP_SHORT_STRING, /* from the address of libc++'s std::string to its text and length */
};

struct pd_step {
    __s32 number;
    __u8 kind, size;
    __u8 padding[2];
};

struct pd_field {
    struct pd_operand value, length;
    struct pd_step steps[PD_MAX_STEPS];
    __u16 size;
    __u16 text_offset; /* it has size + 2 bytes there */
    __u8 step_count, flags;
    __u8 padding[2];
};

struct pd_layout {
    __u64 count;
    struct pd_field fields[PD_MAX_FIELDS];
};

/* A string that is not read but cut lay on a page that was not in memory. Its number then holds its
 * address, and above that its length, or all ones if a NUL ends it. */
enum {
    PD_ADDRESS_BITS = 48
};

struct pd_values {
    __u64 numbers[PD_MAX_FIELDS];
    __u32 read, cut; /* a bit for each field */
};

/* Twice the room that is used, since the verifier bounds an offset and a length apart. */
struct pd_text {
    char bytes[2 * PD_TEXT_BYTES];
};

/* Completed calls are counted by their buckets alone. */
struct pd_figures {
    __u64 calls, abandoned, untimed;
    __u64 total_ns;
    __u64 child_ns; /* of total_ns, inside other probed calls */
    __u64
        nested_ns; /* of total_ns, the cost of probes. For a step: the time since its span began */
    __u64 inverted_min_ns, max_ns;
    __u32 chunks[PD_OCTAVES];
};

/* One octave of one histogram. Octave 0 holds 0 to 31; octave n starts at 16 << n. */
struct pd_chunk {
    __u64 counts[PD_SUB_BUCKETS];
};

enum pd_row_flags {
    PD_ROW_SPLIT = 1 << 0,
    PD_ROW_SPLIT_AT_EXIT = 1 << 1,
    PD_ROW_RESULT = 1 << 2,       /* some field is read at the exit */
    PD_ROW_FROM_CALLERS = 1 << 3, /* it relies on exit sites in its callers */
    PD_ROW_MEASURED = 1 << 4,
    PD_ROW_STACKS = 1 << 5,
    PD_ROW_HIDDEN = 1 << 6,            /* it only serves a span */
    PD_ROW_ONCE_FROM_CALLERS = 1 << 7, /* exit sites in callers may end its calls */
    PD_ROW_CUT = 1 << 8,               /* its calls end at its own tail jumps */
    PD_ROW_BY_DESCRIPTOR = 1 << 9,     /* it is split by what a descriptor stands for */
};

struct pd_row {
    __u32 enabled;
    __u32 flags;
    __u32 figures;
    __u32 root_node;
    __u32 entry_points, exit_points; /* lists of actions */
    __u32 first_step;                /* a span's steps are consecutive figures */
    __u32 other_figures;             /* for `--by` values past the limit */
    __u32 distribution;              /* figures of an event's measured field */
    __u32 split_count;
    __u32 disturbed; /* two figures: of calls with dear probes inside, as timed and less those */
    __u32 filter;    /* its key among the filters, or 0 */
    __u16 text_bytes;
    __u8 by_field, measured_field;
    __s32 tail_budget;    /* samples of an event that may still be sent */
    __u64 covered_caller; /* one return address that is known to be covered, or 0 */
    __u64 slowest_floor_ns, recent_floor_ns; /* a call above either is sent as evidence */
    __u64 listing;                           /* a thread is changing the two lists */
    __u64 slowest_ns[PD_SLOWEST];
    __u64 recent_ns[PD_RECENT];
    __u64 filtered;      /* calls that have failed its filter */
    __u64 unjudged;      /* of those, the ones in which a value to compare was missing */
    __u64 unsent_weight; /* the time of calls that had no room for their struct pd_split_record */
};

struct pd_split_key {
    __u64 number;
    __u32 other_figures, read; /* the first tells a row, and its present split from earlier ones */
};

struct pd_split {
    __u64 number;
    __u32 row; /* set last; stays 0 in one that lost a race for its value */
    __u32 figures, other_figures;
    __u32 pid; /* in which the value was first seen */
    __u16 read, cut;
    __u32 padding;
    char text[PD_LABEL_BYTES];
};

/* A call whose value has no figures in the kernel. Its text follows, or a struct pd_object. */
struct pd_split_record {
    __u64 start_ns, total_ns, child_ns;
    __u32 row, figures, pid, text_bytes;
    struct pd_values values;
};

/*
 * The table of open calls. A slot is claimed by swapping a key in, and published by setting the
 * call's start time. Whoever swaps the start time out, in the kernel or not, owns the call's end:
 * it counts the call and then clears the key. So every call ends exactly once.
 */
struct pd_bucket {
    __u64 keys[PD_WAYS];
    __u64 starts_ns[PD_WAYS];
};

static inline __u64 pd_mix(__u64 seed, __u64 value)
{
    __u64 hash = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

/* Stands for a process image's native stacks, with a `fiber` of 0, or for one of its goroutines.
 * The exec id is hashed first, or a small difference in it could cancel one between two addresses.
 */
static inline __u64 pd_stack_key(__u32 exec_id, __u64 fiber)
{
    __u64 image = pd_mix(exec_id, 0);
    return fiber ? pd_mix(image, fiber) : image;
}

/* Keys are 64-bit hashes: two open calls share one far less often than memory fails. A call's base
 * is pd_mix(pd_stack_key(), frame), and its variant is its place in the chain there. */
static inline __u64 pd_slot_key(__u64 base, __u64 variant)
{
    return (base + variant * 0xd6e8feb86659fd93ULL) | 1ULL << 63;
}

/* One of the buckets that a key can be in, before the control's mask. */
static inline __u64 pd_bucket_choice(__u64 key, int choice)
{
    return key + choice * (key >> 32 | 1);
}

struct pd_usage {
    __u64 running_ns, waiting_ns;
    __u32 voluntary_switches, involuntary_switches, minor_faults, major_faults;
};

struct pd_inner {
    __u32 row, calls;
    __u64 total_ns;
};

/* A slot, as long as it has this start time. */
struct pd_handle {
    __u64 start_ns;
    __u64 slot;
};

/* Of a coroutine's call. Its `child_ns` is the time of its past suspensions. */
struct pd_coroutine {
    __u64 object, resume_function;
    __u64 since_ns; /* of its present resumption or suspension */
    __u32 resumptions;
    __u16 state; /* in which it was last suspended */
    __u16 is_running;
};

/* One suspension of a coroutine, whose subject is the state; or one resumption, with the thread. */
struct pd_stretch {
    __u64 start_ns;
    __u32 length_us, subject;
};

/* An open call or span. One whose row is 0 is a mark left by a lap or chain action. */
struct pd_call {
    __u64 frame; /* for a goroutine, less the top of its stack */
    __u64 fiber;
    __u64 return_address;
    __u64 reach;
    __u64 child_ns;
    /* The cost of the probes inside it is what its thread's total has grown by since the entry. But
     * a goroutine shares threads, so there the completed calls inside it hand their cost up. */
    __u64 thread_cost_ns, handed_up_ns;
    __u64 thread_blocked_ns; /* likewise */
    __u32 entry_cost_ns;
    __u32 thread_key; /* the kernel's own id of its thread */
    struct pd_handle parent;
    __u32 row, body, layout, split_figures, node;
    __u32 pid, tid, exec_id;
    __u32 last_row; /* in the first call of a chain: the row of the last */
    __u16 depth;
    __u8 chained; /* in the first call of a chain: how many follow */
    __u8 flags;   /* of the action that opened it */
    __u8 inner_count, has_text;
    __u8 own_stack;   /* its frame is within reach of the stack that its thread was born with */
    __u8 uncovered;   /* its caller had no exit site, so its end may go unseen */
    __u16 text_used;  /* how far its strings reach */
    __u16 pages_deep; /* with `own_stack`: how far its frame is below the top, rounded down */
    struct pd_usage usage;
    union {
        struct pd_inner inner[PD_INNER];
        struct pd_stretch stretches[PD_STRETCHES]; /* the longest suspension, then resumptions */
        struct {
            __u64 serial, last_point_ns, point, is_fallback;
        } span;
    };
    struct pd_values values;
    struct pd_coroutine coroutine;
};

/* A call of one body can get to another by tail jumps. An action's `reach` is a quick filter. */
static inline __u64 pd_jump_key(__u32 from_body, __u32 to_body)
{
    return (__u64)from_body << 32 | to_body;
}

struct pd_node_key {
    __u32 parent, row;
};

struct pd_node {
    struct pd_node_key key; /* the row is set last */
    __u64 calls, total_ns, child_ns;
};

/* One thread's calls of one row that have ended. It fills a cache line. */
struct pd_cell {
    __u64 key; /* 0 in a free direct slot */
    __u64 pid; /* set last */
    __u64 calls, completed, total_ns, child_ns, max_ns;
    __u64 passed; /* calls in counting turns, which are in no other figure */
};

static inline __u64 pd_cell_key(__u32 tid, __u32 row)
{
    return (__u64)tid << 32 | row;
}

/* A thread's rows get consecutive direct slots, and consecutive threads start far apart. */
static inline __u32 pd_cell_direct_slot(__u64 key)
{
    return ((__u32)(key >> 32) * (PD_CELL_DIRECT_SLOTS * 618 / 1000 | 1) + (__u32)key) %
           PD_CELL_DIRECT_SLOTS;
}

struct pd_caller_key {
    __u64 return_address;
    __u64 row;
};

struct pd_caller {
    __u64 calls;
    __u32 pid;       /* a process in which the address was seen */
    __u32 exec_id;   /* and its image at the time */
    __u64 announced; /* a notice has told that it is not covered */
};

/* The top of a process's stack as it was forked. Later forks take its place in turn. */
struct pd_birth {
    __u64 exec_id;
    __u64 stack_pointer, stack_address; /* the copy starts at a block's boundary */
    __u64 stack[PD_BIRTH_STACK_BYTES / sizeof(__u64)];
};

static inline __u32 pd_birth_index(__u32 exec_id)
{
    return exec_id / 2 % PD_BIRTHS;
}

enum pd_notice_kind {
    PD_NOTICE_FORK,
    PD_NOTICE_EXEC,
    PD_NOTICE_THREAD_START,
    PD_NOTICE_THREAD_END,
    PD_NOTICE_CALLER, /* a call came from a caller that has no exit site */
    PD_NOTICE_ALARM,  /* only wakes the collectors, to look at struct pd_control */
};

struct pd_notice {
    __u64 at_ns;
    __u64 address; /* caller: the return address. Fork: the child's exec id */
    __u32 kind;
    __u32 pid, tid;
    __u32 subject; /* fork: the parent. Caller: the row */
    char name[16];
};

enum pd_record_kind {
    PD_RECORD_CALL,
    PD_RECORD_STEP,
    PD_RECORD_EVENT,
};

/* In the log ring, its text follows. In the evidence ring, it starts a struct pd_evidence. */
struct pd_record {
    __u64 start_ns, total_ns, step_ns;
    __u64 serial; /* of a span */
    __u64 return_address;
    __u32 row, pid, tid;
    __u16 text_bytes;
    __u8 kind, point;
    char thread[16];
    struct pd_values values;
};

/* The return addresses that the trampoline has replaced in the calls around one. Unused frames
 * are 0. */
struct pd_hidden_returns {
    __u64 frames[PD_HIDDEN_RETURNS], addresses[PD_HIDDEN_RETURNS];
};

/* `stack_room` bytes follow, from the stack pointer rounded down to a block, and then the text. */
struct pd_evidence {
    struct pd_record record;
    __u64 frame; /* the call's; 0 for a span or event */
    __u64 nested_ns, blocked_ns, child_ns;
    __u64 fiber;
    __u32 exec_id;
    __u32 was_followed; /* through every switch, so that `blocked_ns` is whole */
    __u32 stack_room, stack_bytes;
    __u32 same_thread; /* it began on this thread, so that `usage` means something */
    __u32 inner_count;
    struct pd_usage usage;
    union {
        struct pd_inner inner[PD_INNER];
        struct pd_stretch stretches[PD_STRETCHES];
    };
    __u64 registers[PD_REGISTERS];
    struct pd_hidden_returns hidden;
};

/* The start of what is kept for each thread. */
struct pd_thread {
    __u64 direct_key; /* in a direct slot: the kernel's id of its thread; 0 if free */
    __u64 cost_ns;    /* of all the probes that it has hit */
};

/* A call that ended at its tail jump, kept by its frame's key. Its thread may be in it still. */
struct pd_cut_call {
    __u64 jumped_ns, return_address;
    __u64 row;
};

/* When a thread was last seen on a CPU, at a timer or as it left; and when it was last sampled. */
struct pd_activity {
    __u64 active_ns, sampled_ns;
    /* For finding gaps: its usage as of `active_ns`, and its CPU time as the present gap began. */
    __u64 cpu_ns, cost_ns, gap_began_ns;
    __u32 turn, gap_turn; /* the present turn, and the last that had a gap */
    __u64 gaps;
};

/* Sums over the stretches of counting turns that a thread has spent between its probes. */
struct pd_counted {
    __u64 calls, cpu_ns, cost_ns, io_bytes;
    __u64 steps_with_io; /* a step lies between two reviews */
};

/* Sums since a thread began. `io_bytes` are those that it has read and written. */
struct pd_thread_usage {
    __u64 at_ns, waiting_ns; /* when they were taken; its waits for a CPU */
    __u64 cpu_ns, cost_ns, io_bytes;
    __u64 gaps; /* turns in which it computed for PD_GAP_NS without hitting a probe */
    struct pd_counted counted;
};

/* `stack_bytes` follow, from the stack pointer rounded down to a block. */
struct pd_sample {
    __u64 at_ns;
    __u32 stack_bytes;
    __u32 state; /* the kernel's: 0 while it runs, and otherwise how it is about to sleep */
    __u32 pid, tid;
    struct pd_thread_usage usage;
    __u64 registers[PD_REGISTERS];
};

/* A hardware watchpoint on the place of a return address. */
struct pd_watchpoint {
    __u64 address, return_address;
    __u64 fiber;           /* whose accesses alone count, or 0 */
    struct pd_action exit; /* PD_ACTION_WATCHED if calls in the table end with this frame */
    __u64 hits;
    __u64 ended_ns; /* when the call was first seen to be over; set last */
    __u64 has_returned;
};
