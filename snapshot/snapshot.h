/*
 * A snapshot is an immutable value: cumulative counts, sums and buckets at one moment. Collectors
 * and the file reader make them; views and formats read them. Rates and percentiles are functions
 * of one or two snapshots.
 *
 * Everything that a snapshot points to lives in its arena or in one that the arena keeps. Strings
 * are untrusted bytes, and are never NULL unless the field says so. A negative number is UNKNOWN
 * unless the field says otherwise. `*_at_ns` is wall-clock time; `elapsed_ns` counts from attach.
 */
#pragma once

#include "base/arena.h"
#include "snapshot/accuracy.h"
#include "snapshot/counter.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNKNOWN INT64_C(-1)

/* A read-only array. vec_each works on it. */
#define LIST(type)                     \
    struct {                           \
        __typeof__(type) const *items; \
        size_t count;                  \
    }

struct bucket {
    int64_t from_ns, to_ns; /* from <= value < to */
    int64_t count;
};

/* Ascending, without overlap and without empty buckets. */
struct histogram {
    const struct bucket *items;
    size_t count;
};

/* calls = completed + in_flight + abandoned + untimed. The rest describes the completed calls. */
struct figures {
    int64_t calls, completed, in_flight, abandoned, untimed;
    int64_t total_ns, self_ns, min_ns, max_ns;
    struct histogram histogram;
};

struct frame {
    const char *function; /* NULL if unknown */
    const char *module;   /* NULL if unknown */
    const char *file;     /* NULL without debug information */
    int line;
    uint64_t address; /* as in the module's file; as in the process without a module */
    bool inlined;     /* the compiler has put its code into the next frame's function */
};

/* Innermost first. Frames are shared between stacks. */
struct stack {
    const struct frame *const *items;
    size_t count;
};

enum value_kind {
    VALUE_UNREADABLE,
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_HEX,
    VALUE_TEXT,    /* also an enumerator, by its name */
    VALUE_BOOLEAN, /* 0 or 1 */
    VALUE_REAL,    /* the number holds the bits of a double: see snapshot/value.h */
};

struct value {
    enum value_kind kind;
    bool cut; /* the text went on past the capture's limit */
    uint64_t number;
    const char *text; /* VALUE_TEXT only */
};

struct field {
    const char *name;
    struct value value;
};

struct fields {
    const struct field *items;
    size_t count;
};

/* Where a call's time went, by the task's own counters. */
struct time_use {
    int64_t running_ns, waiting_ns, blocked_ns;
    int64_t precision_ns; /* running_ns and blocked_ns may be off by this much */
    int64_t voluntary_switches, involuntary_switches, minor_faults, major_faults;
};

struct inner_call {
    const char *function;
    int64_t calls, total_ns;
};

enum why_state {
    WHY_RUNNING,
    WHY_RUNNABLE, /* ready, and waiting for a CPU */
    WHY_BLOCKED,
};

/* Who ended a wait, or holds the lock that is waited for. A timer, the disk or the network has a
 * pid and tid of 0, and that word for its `thread`. */
struct waker {
    int pid, tid;
    const char *thread;
    int64_t fiber_id;   /* a goroutine's id, or 0 */
    bool held_lock;     /* then `stack` is where it spent most of the wait, if that was seen */
    struct stack stack; /* empty unless it belongs to the target */
};

/* When a part of a call took place. */
struct stretch {
    int64_t after_ns; /* from the call's start */
    int64_t ns;
};

/* One way in which a call spent its time. The texts may each be NULL. */
struct why_part {
    enum why_state state;
    int64_t ns;
    struct stack stack;  /* down to the probed function */
    const char *reason;  /* one of the REASON words in snapshot/why.h */
    const char *syscall; /* or "page fault" */
    const char *object;  /* a lock's symbol or address, a path, a socket's peer */
    const struct waker *waited_for;
    LIST(struct stretch) stretches; /* its longest few, in order of time */
    int64_t gc_ns; /* of its time, a garbage collector had the process paused for this long */
};

/* The largest part first. What they leave of the call's time is unexplained. */
struct why {
    const struct why_part *items;
    size_t count;
};

struct slow_call {
    int64_t duration_ns, started_at_ns;
    bool at_least; /* the thread watcher found it, so it began somewhat earlier and took longer */
    int64_t probe_ns; /* of its time, the probes that were hit inside it added about this much */
    int pid, tid;
    const char *thread;
    const char *origin; /* the host and run that it came from in a merged snapshot, or NULL */
    struct fields fields;
    struct stack stack;
    struct time_use time;
    int64_t stopped_ns;   /* of its time, the process was stopped or frozen for about this long */
    int64_t gc_ns;        /* as for a part of its explanation */
    int64_t suspended_ns; /* of its time, an async call was waiting to be resumed */
    LIST(struct inner_call) inner; /* probed calls made directly inside it, longest first */
    struct why why;
};

/* Longest first. */
struct slow_calls {
    const struct slow_call *const *items;
    size_t count;
};

enum {
    SLOWEST_KEPT = 10
};

/* The part of a row that has one value of its `--by` field. For an event only `calls` is set. */
struct split {
    bool other; /* the values that found no room */
    struct value value;
    struct figures figures;
    /* Its calls up to the last snapshot that had them among the others, or NULL. It is not saved.
     */
    const struct figures *unlisted;
};

/* One gap between consecutive points of a span. */
struct step {
    const char *name;
    struct figures figures; /* the gap's own time */
    int64_t since_start_total_ns;
};

struct caller {
    const struct frame *frame;
    int64_t calls; /* an estimate once the function has had over a thousand calls */
};

/* Of a row's abandoned calls, those that one type of exception has left. */
struct exception_count {
    const char *type;
    int64_t count;
};

struct probe_site {
    uint64_t address;
    const char *role;        /* "entry", "exit", ... */
    const char *instruction; /* its mnemonic */
    const char *reason;
};

enum row_state {
    ROW_LIVE,
    ROW_SAMPLED, /* probed part of the time, to keep overhead down: rates are estimates */
    ROW_PAUSED,
    ROW_REMOVED,
};

/*
 * The calls of a sampled or paused row that its figures miss, since attach. There were at least
 * `least`. Of the row's `skipped_ns`, a part `bounded_ns` had at most `most`; for the rest no upper
 * bound is known, and `most` has grown only as `least` has. Likewise `likely` is an estimate, good
 * to a quarter, of those in a part `likely_ns`.
 */
struct unseen {
    int64_t least, most;
    int64_t bounded_ns;
    int64_t likely, likely_ns;
};

/*
 * The time of all calls of a merged row, as the sum of each run's own estimate. The added figures
 * cannot give it, since each run saw a different share of its calls. Zero in other rows.
 */
struct merged_time {
    int64_t least_ns, estimate_ns;
};

/* How a note starts if its row can have had calls that were not seen. */
#define NOTE_MAY_BE_LOW "its count may be too low"

/* A function or a span. */
struct row {
    uint32_t id; /* not 0; unique among functions, spans and events; the same all through a run */
    const char *name, *symbol, *module, *category;
    uint64_t address; /* as in the module's file; 0 if unknown */
    const char *file; /* NULL without debug information */
    int line;
    enum row_state state;
    int64_t probed_ns;  /* how long its probes have been in place */
    int64_t skipped_ns; /* how long the overhead guard has kept them out */
    struct figures figures;
    /* How its calls compare with the source's, where the compiler has inlined them. */
    enum accuracy count_accuracy;
    struct unseen unseen;
    /* The long calls that the thread watcher found, by their lower bounds. They are among the
     * unseen ones and not in `figures`, which must stay a fair sample. All of 100 ms or more are
     * here. */
    struct figures found;
    /* `figures` with the cost of probes taken off the calls that had much of it inside, for limits;
     * NULL if there were none. It is not saved. */
    const struct figures *less_probes;
    struct merged_time merged_time;
    int64_t floor_ns;  /* what an empty function would read at the same sites */
    int64_t nested_ns; /* the part of total_ns that is the cost of probes hit inside its calls */
    int64_t cost_ns;   /* what its own probes have cost the target */
    int64_t stuck_after_ns;
    bool is_async; /* its self time is the time running, and the rest the time suspended */
    bool hides_earlier_calls;  /* those that were awaiting at attach are in no figure and no list */
    bool has_unprobed_callees; /* so its self time includes the time of other functions */
    struct slow_calls slowest; /* since the start */
    struct slow_calls recent;  /* of about the last minute; five, among 500 rows or more */
    const char *by_field;      /* NULL if it is not split */
    LIST(struct split) by;
    int64_t by_error_ns; /* so much of any one value's time may be among the others */
    const char *where;   /* the filter that its calls pass now, or NULL */
    int64_t filtered;    /* calls that failed a filter, and are in no other figure */
    LIST(struct step) steps;
    LIST(struct caller) callers;
    LIST(struct exception_count) exceptions; /* the most frequent first; only of .NET methods */
    LIST(struct probe_site) plan;
    LIST(const char *) notes;
};

struct rows {
    const struct row *items; /* by ascending id */
    size_t count;
};

struct open_call {
    uint64_t id; /* the same in every snapshot that shows this call */
    uint32_t row_id;
    const char *function;
    int64_t age_ns;
    int64_t stopped_ns; /* as for a slow call; it does not count towards the row's limit */
    bool before_attach; /* found on a stack: it is at least this old, and in no row's figures */
    bool at_least;      /* the same, but the thread watcher found it while its probes were out */
    bool stuck;         /* past its row's limit, and seen to be still under way */
    int pid, tid;
    int depth; /* probed calls open around it */
    const char *thread;
    const char *state; /* "running", "sleeping", "disk wait", "stopped", "suspended"; or NULL */
    struct fields fields;
    struct stack stack; /* the thread's present stack */
    const char *origin; /* as for a slow call */
    struct why why;     /* so far */
};

/* A thread that waits for a lock which the next in its circle holds. */
struct deadlocked_thread {
    int pid, tid;
    const char *thread;
    const char *lock;
    int holder_tid;
    struct stack stack;
};

/* A circle of threads, by their ids. Each waits for the next, and the last for the first. */
struct deadlock {
    const int *items;
    size_t count;
};

struct event_sample {
    int64_t at_ns;
    int pid, tid;
    const char *thread;
    struct fields fields;
    struct stack stack;
};

struct event {
    uint32_t id;
    const char *name; /* "provider:name" */
    const char *module, *category;
    const char *level; /* "error", "warning", "info" or "debug" */
    LIST(const char *) keywords;
    const char *task, *opcode; /* these are NULL unless it is a .NET event */
    int64_t event_id;          /* within its provider, if it has a task */
    enum row_state state;
    int64_t probed_ns, skipped_ns;
    int64_t count;
    enum accuracy count_accuracy; /* as for a row */
    struct unseen unseen;
    const char *by_field; /* NULL if it is not split */
    LIST(struct split) by;
    int64_t by_error; /* these three as for a row, by count */
    const char *where;
    int64_t filtered;
    const char *measured_field;               /* NULL, or the numeric field in `distribution` */
    struct figures distribution;              /* its `_ns` members are in the field's own unit */
    LIST(const struct event_sample *) recent; /* newest first */
    LIST(const char *) notes;
};

/* One thread's share of one row. The kernel keeps no histogram for it. */
struct thread_row {
    uint32_t row_id;
    int64_t calls, completed, total_ns, self_ns, max_ns;
};

/* With a pid and tid of 0: the sum of the ended threads that are no longer listed. */
struct thread {
    int pid, tid;
    const char *name, *process;
    int64_t started_at_ns; /* UNKNOWN if before attach */
    int64_t ended_at_ns;   /* UNKNOWN while it lives */
    LIST(struct thread_row) rows;
};

/* A call path among the probed functions. */
struct tree_node {
    int32_t parent; /* the index of an earlier node, or -1 */
    uint32_t row_id;
    int64_t calls, total_ns, self_ns; /* of completed calls */
};

enum mark_kind {
    MARK_LIBRARY,
    MARK_FORK,
    MARK_EXEC,
    MARK_EXIT,
    MARK_REATTACH,
};

/* Something that happened to the target, for time axes. */
struct mark {
    int64_t elapsed_ns;
    enum mark_kind kind;
    int pid;
    int64_t count; /* marks of one kind that come close together are folded into one */
    const char *text;
};

/* One counter for each way of losing something. */
enum loss {
    LOST_LOG_RECORDS,
    LOST_OPEN_CALLS,     /* calls left untimed because the table of open calls was full */
    LOST_DEEP_CALLS,     /* calls left untimed because they were nested too deeply */
    LOST_HISTOGRAM,      /* calls left untimed because histogram memory ran out */
    LOST_THREADS,        /* probe hits ignored because the table of threads was full */
    LOST_THREAD_ROWS,    /* calls missing from the figures by thread */
    LOST_TREE_PATHS,     /* calls missing from the tree */
    LOST_SLOW_CALLS,     /* candidates for the lists of slowest calls */
    LOST_STACKS,         /* slow calls kept without their stack */
    LOST_FIELDS,         /* calls whose fields were not kept */
    LOST_PROCESSES,      /* processes that could not be followed */
    LOST_PROCESS_EVENTS, /* forks, execs and exits that were noticed late */
    LOST_CALLERS,        /* calls missing from the callers, because that table was full */
    LOST_SAMPLES,        /* looks at a thread that the thread watcher had no room for */
    LOST_EXPLANATIONS,   /* slow calls of 10 ms or more of which over a tenth is unexplained */
    LOST_EVENTS,         /* .NET events that the runtime had no room for */
    LOSS_COUNT,
};

#define OVERHEAD_MEANING                                                                        \
    "the share of its time that probes take from the thread that they slow most, not counting " \
    "waits for a CPU; or their share of the target's CPU time (of one CPU, if it uses less), "  \
    "whichever is more"

/* Figures over time: see snapshot/history.h. */
struct history;

struct snapshot {
    struct arena *arena;
    int64_t taken_at_ns, elapsed_ns;
    struct {
        const char *name, *kernel;
        int cpus;
    } host;
    struct {
        int pid;
        const char *name, *command, *executable;
        bool exited;
        int process_count, thread_count; /* alive now */
        int64_t cpu_ns;                  /* used since attach */
        int64_t stopped_ns;              /* since attach, by a signal, a debugger or the freezer */
    } target;
    struct {
        int64_t sites;   /* probes in place in one process */
        int64_t cost_ns; /* the estimated time that they have taken from the target */
        double share;    /* lately: see OVERHEAD_MEANING */
        double limit;    /* the guard's limit on `share`; negative when off */
    } overhead;
    struct rows functions, spans;
    LIST(struct event) events;         /* by ascending id */
    LIST(struct open_call) open_calls; /* oldest first */
    LIST(struct counter) counters;
    LIST(struct deadlock) deadlocks;
    LIST(struct deadlocked_thread) deadlocked; /* the threads of those circles */
    LIST(struct thread) threads;
    LIST(struct tree_node) tree;
    LIST(struct mark) marks; /* oldest first */
    LIST(const char *) notes;
    const struct history *history; /* NULL if there is none */
    int64_t lost[LOSS_COUNT];
    int64_t merged; /* how many snapshots were added up to make this one; 0 for an ordinary one */
};

/* An empty snapshot in a new arena, for its maker to fill before anyone else sees it. */
struct snapshot *snapshot_create(void);
/* The same, filled from `original`, whose lists it shares and keeps alive. */
struct snapshot *snapshot_copy(const struct snapshot *original);
/* For its maker. Copies `note`. */
void snapshot_add_note(struct snapshot *snapshot, const char *note);
const struct snapshot *snapshot_retain(const struct snapshot *snapshot);
void snapshot_release(const struct snapshot *snapshot);

/* The function or span with this id, or NULL. `snapshot` may be NULL. */
const struct row *snapshot_row(const struct snapshot *snapshot, uint32_t id);
const struct event *snapshot_event(const struct snapshot *snapshot, uint32_t id);
/* It has no function, span, event or counter. */
bool snapshot_is_empty(const struct snapshot *snapshot);
/* Its key under "lost". */
const char *loss_name(enum loss loss);
/* How many have come since the same row was `before`, which may be NULL. */
int64_t exception_count_since(const struct exception_count *exception, const struct row *before);
