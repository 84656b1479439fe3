/*
 * The recording is the memory in which an agent, inside the target, counts and times calls, and
 * from which perfdash reads them. Nothing in it is particular to one runtime.
 *
 * - A *row* is one probed function. perfdash sets it up, and the agent adds to its figures.
 * - A *lane* is one thread's stack of open calls.
 * - A *task* is a call that has left its thread to wait, and may go on on any other.
 * - The *pools* hold what is met on the way: call paths, `--by` values and so on. An item is whole
 *   once its key is set. Two threads may add the same one at once, so readers add up equal items.
 *
 * A call is counted when it ends. The agent never waits for perfdash: what finds no room is counted
 * as lost. Memory that is never used is never touched, so most of this costs nothing.
 *
 * The target can write anything here at any time. So perfdash copies before it checks, and checks
 * every index and length. Index 0 of every pool means "none".
 */
#pragma once

#include <stdint.h>

enum {
    RECORDING_ROWS = 1 << 17,
    RECORDING_CAPTURES = 1 << 12,
    RECORDING_LANES = 1 << 10,
    RECORDING_LANE_BYTES = 168 << 10,
    RECORDING_TASKS = 1 << 14,
    RECORDING_CHUNKS = 1 << 17,
    RECORDING_NODES = 1 << 16,
    RECORDING_CELLS = 1 << 17,
    RECORDING_SHARDS = 1 << 12,
    RECORDING_SPLITS = 1 << 14,
    RECORDING_FAILURES = 1 << 12,
    RECORDING_SLOW_CALLS = 1 << 10,
    RECORDING_STACKS = 1 << 8, /* the first so many slow calls have room for one */
    RECORDING_LOG_CALLS = 1 << 13,

    RECORDING_ROW_SPLITS = 2048,
    RECORDING_PATH_DEPTH = 1000, /* tasks can nest without end */
    RECORDING_STACK_BYTES = 16 << 10,
    RECORDING_SUB_BUCKETS = 32,
    RECORDING_OCTAVES = 48,
    RECORDING_SLOWEST = 10,
    RECORDING_INNER = 4,
    RECORDING_CALLERS = 4,
    RECORDING_FIELDS = 8,
    RECORDING_TESTS = 32,
    RECORDING_POINTS = 8,        /* of spans, at one function */
    RECORDING_TEXT_BYTES = 768,  /* all strings of one call */
    RECORDING_LABEL_BYTES = 512, /* one of them */
    RECORDING_CONSTANT_BYTES = 1024,
    RECORDING_TASK_WAYS = 8,

    RECORDING_LOST_NODE = RECORDING_NODES, /* of a call whose path found no room */
};

enum recording_loss {
    RECORDING_LOST_LOG,
    RECORDING_LOST_TASKS,
    RECORDING_LOST_DEEP,
    RECORDING_LOST_HISTOGRAM,
    RECORDING_LOST_LANES,
    RECORDING_LOST_CELLS,
    RECORDING_LOST_PATHS,
    RECORDING_LOST_SLOW,
    RECORDING_LOST_KEYS,
    RECORDING_LOSSES,
};

/* Completed calls are counted by their buckets alone. */
struct recorded_figures {
    uint64_t total_ns, child_ns, inverted_min_ns, max_ns;
    uint64_t abandoned, untimed;
    uint32_t chunks[RECORDING_OCTAVES];
};

/* One octave of one histogram. Octave 0 holds 0 to 31; octave n starts at 16 << n. */
struct recorded_chunk {
    uint64_t counts[RECORDING_SUB_BUCKETS];
};

struct recorded_row {
    uint32_t enabled;
    uint16_t capture;      /* or 0 if it has no fields */
    uint16_t caller_count; /* more than 1 if the runtime puts frames between it and its caller */
    uint64_t floor_ns;     /* the least of `slowest_ns`: a longer call is sent as a slow one */
    uint64_t slowest_ns[RECORDING_SLOWEST];
    uint64_t filtered, split_count;
    struct recorded_figures figures; /* of the calls that are in no shard and no split */
};

enum recorded_field_flags {
    RECORDED_TEXT = 1 << 0, /* in the runtime's own encoding */
    RECORDED_RESULT = 1 << 1,
    RECORDED_MISSING = 1 << 2,
};

struct recorded_field {
    uint16_t flags;
    uint16_t text_offset, text_room;
};

enum recorded_test_kind {
    RECORDED_TEST_RANGE, /* holds if `low` <= recorded_rank() <= `high` */
    RECORDED_TEST_EQUAL, /* these two compare with `high` bytes of the constants, from `low` */
    RECORDED_TEST_PREFIX,
    RECORDED_TEST_NULL,
};

enum {
    RECORDED_ACCEPT = RECORDING_TESTS,
    RECORDED_REJECT,
};

/* As in snapshot/filter.h. */
struct recorded_test {
    uint64_t low, high;
    uint8_t kind, field, negated, if_true, if_false;
    uint8_t is_signed, is_float, shift;
};

/* Maps a field's number to one that is in the same order when taken as unsigned. */
static inline uint64_t recorded_rank(const struct recorded_test *test, uint64_t number)
{
    number <<= test->shift % 64;
    return test->is_float && number >> 63 ? ~number : number ^ (uint64_t)test->is_signed << 63;
}

enum recorded_point_flags {
    RECORDED_POINT_AT_RETURN = 1 << 0,
    RECORDED_POINT_CANCELS = 1 << 1,
    RECORDED_POINT_LAST = 1 << 2,
    RECORDED_POINT_BY_THREAD = 1 << 3, /* these two say how the points are paired */
    RECORDED_POINT_BY_FIELD = 1 << 4,
    RECORDED_POINT_IN_TURN =
        1 << 5, /* its function is an earlier point too, so none may be skipped */
};

/* A span is a row. The rows after it have only figures: of the gap before each later point, with
 * the time since the span began for `child_ns`. */
struct recorded_point {
    uint32_t span;
    uint8_t index, flags, key_field;
};

/* A row's fields, and what depends on them. */
struct recorded_capture {
    uint16_t call_bytes; /* how much of a struct recorded_call is used */
    uint8_t field_count, test_count;
    uint8_t is_split, by_field;
    uint8_t tests_result;
    uint8_t is_hidden; /* its calls only serve spans */
    uint8_t point_count;
    struct recorded_point points[RECORDING_POINTS];
    struct recorded_field fields[RECORDING_FIELDS];
    struct recorded_test tests[RECORDING_TESTS];
    char constants[RECORDING_CONSTANT_BYTES];
};

enum recorded_call_flags {
    RECORDED_RESUMED = 1 << 0,  /* in a lane: no new call, but a later run of a task */
    RECORDED_REJECTED = 1 << 1, /* by the row's filter */
    RECORDED_FAILED = 1 << 2,   /* it was left by an exception */
    RECORDED_WAITED = 1 << 3,   /* it has been a task */
    RECORDED_SPAN = 1 << 4,
    RECORDED_ROAMS = 1 << 5, /* a span that is not paired by its thread */
    RECORDED_HIDDEN = 1 << 6,
    RECORDED_UNCOUNTED = RECORDED_REJECTED | RECORDED_HIDDEN,
};

struct recorded_inner {
    uint32_t row, calls;
    uint64_t total_ns;
};

struct recorded_values {
    uint64_t numbers[RECORDING_FIELDS]; /* of a string: how many of its bytes are kept */
    uint32_t read, cut;                 /* a bit for each field */
    char text[RECORDING_TEXT_BYTES];
};

/* What only a task has. */
struct recorded_waiting {
    uint64_t first_run_ns, running_ns; /* the latter is of all its runs so far */
    uint64_t longest_run_start_ns, longest_run_ns;
    uint32_t longest_run_tid;
    uint32_t parent, sibling; /* the task that began it, and the one that that began before */
};

/* What only a span has, which is kept as a task is. */
struct recorded_span {
    uint64_t key;
    uint64_t point_ns,
        step_ns; /* when it reached its latest point, and how long after the one before */
    uint32_t point;
};

/* In a lane it ends after `bytes`, where the next begins. */
struct recorded_call {
    uint64_t start_ns; /* set last, and 0 once it has ended */
    uint64_t duration_ns, child_ns;
    uint64_t anchor;                     /* an address in its frame */
    uint64_t callers[RECORDING_CALLERS]; /* its return address and those further out; or 0 */
    uint32_t row, node, failure, task_id;
    uint32_t tid;   /* as the target knows it */
    uint32_t outer; /* in a lane: the offset of the call around it */
    uint16_t bytes, depth;
    uint8_t flags, inner_count;
    uint32_t last_begun; /* the task that was last begun directly inside this run, or 0 */
    struct recorded_inner inner[RECORDING_INNER];
    union {
        struct recorded_waiting waiting; /* with RECORDED_WAITED */
        struct recorded_span span;       /* with RECORDED_SPAN */
    };
    struct recorded_values values;
};

enum recorded_lane_state {
    RECORDED_LANE_FREE,
    RECORDED_LANE_USED,
    RECORDED_LANE_ENDED, /* its thread has. perfdash frees it, once it has read its cells */
};

struct recorded_lane {
    uint32_t state, tid;
    uint32_t used_bytes, innermost; /* the latter is an offset, if the former is not 0 */
    uint64_t calls[(RECORDING_LANE_BYTES + sizeof(struct recorded_call)) / sizeof(uint64_t)];
};

/* A call path. Its parent comes earlier in the pool. */
struct recorded_node {
    uint64_t key;
    uint32_t parent, row;
};

/* The calls that have ended in one lane, with one path and one caller. */
struct recorded_cell {
    uint64_t key;
    uint32_t lane, row, node, shard;
    uint64_t callers[RECORDING_CALLERS];
    uint64_t calls, completed, total_ns, child_ns, max_ns;
};

/* The figures of a busy cell, so that busy threads share no cache lines. */
struct recorded_shard {
    uint64_t key, row;
    struct recorded_figures figures;
};

struct recorded_split {
    uint64_t key, number;
    uint32_t row;
    uint16_t read, cut;
    struct recorded_figures figures;
    char text[RECORDING_LABEL_BYTES];
};

/* A row's calls that were left by one type of exception. The runtime's half knows what that is. */
struct recorded_failure {
    uint64_t key, row, count;
    uint64_t type[2];
};

enum recorded_mail_state {
    RECORDED_MAIL_FREE,
    RECORDED_MAIL_WRITING,
    RECORDED_MAIL_READY,
};

struct recorded_stack {
    uint64_t pc, stack_pointer, frame_pointer;
    uint64_t size;
    uint8_t bytes[RECORDING_STACK_BYTES];
};

struct recorded_log_call {
    uint64_t position; /* its place in the log, plus one; set last */
    struct recorded_call call;
};

/* The end of a task that came before its first run had filed it. */
struct recorded_early_end {
    uint32_t task_id, flags, failure;
    struct recorded_values values;
    uint64_t end_ns;
};

struct recording {
    uint64_t log_above_ns; /* UINT64_MAX for no log */
    uint64_t lost[RECORDING_LOSSES] __attribute__((aligned(64)));
    uint64_t log_written, log_read;
    uint32_t lanes_taken, last_lane;
    /* The last index handed out, which may be past the end. */
    uint32_t last_chunk, last_node, last_cell, last_shard, last_split, last_failure;

    uint8_t slow_states[RECORDING_SLOW_CALLS];
    uint64_t tasks_taken[RECORDING_TASKS / 64];
    /* Each is a task's id in the upper half and its index in the lower, or 0. */
    uint64_t task_buckets[RECORDING_TASKS / 2][RECORDING_TASK_WAYS];
    uint32_t node_index[2 * RECORDING_NODES], cell_index[2 * RECORDING_CELLS];
    uint32_t split_index[2 * RECORDING_SPLITS], failure_index[2 * RECORDING_FAILURES];

    struct recorded_row rows[RECORDING_ROWS];
    struct recorded_capture captures[RECORDING_CAPTURES];
    struct recorded_chunk chunks[RECORDING_CHUNKS];
    struct recorded_node nodes[RECORDING_NODES];
    struct recorded_cell cells[RECORDING_CELLS];
    struct recorded_shard shards[RECORDING_SHARDS];
    struct recorded_split splits[RECORDING_SPLITS];
    struct recorded_failure failures[RECORDING_FAILURES];
    struct recorded_call tasks[RECORDING_TASKS];
    struct recorded_early_end early_ends[RECORDING_TASKS / 4];
    struct recorded_call slow_calls[RECORDING_SLOW_CALLS];
    struct recorded_stack stacks[RECORDING_STACKS];
    struct recorded_log_call log[RECORDING_LOG_CALLS];
    struct recorded_lane lanes[RECORDING_LANES];
};

#define RECORDED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define RECORDED_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define RECORDED_ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_SEQ_CST)
#define RECORDED_SWAP(place, old, value) __sync_bool_compare_and_swap(&(place), old, value)
