/*
 * The state that the files of recorded/ share. A *source* is the recording (agent/recording.h) of
 * one process, and an *agent row* is a function that is timed in any number of those. Nothing here
 * is particular to one runtime.
 *
 * recordings.h is the way in. totals.h reads the figures; cells.h the threads, tree and callers;
 * ended_calls.h the slow calls and the log; and pending_calls.h the open ones.
 */
#pragma once

#include "collectors/recorded/capture.h"
#include "collectors/rows/kept_calls.h"
#include "collectors/runtimes/monitor.h"
#include "collectors/why/explainer.h"

/* A row whose fields change gets a new *edition*: the same id and figures, under another index. */
struct agent_row {
    struct live_row live; /* for its name, rule, notes and state; the kernel knows nothing of it */
    uint32_t index;       /* in every recording */
    struct recorded_capture *capture; /* NULL for a function with no fields that is no point */
    const struct agent_row *span;     /* of a step; otherwise NULL */
    bool is_task;                     /* its calls may wait off their threads */
    bool may_be_inlined;              /* into code that was compiled before it was probed */
    const char *silence_note;         /* why it may see no calls, or NULL */

    /* Only the latest edition has these. */
    const char *old_loop_note, *emitted_code_note; /* why its count may be too low, or NULL */
    bool hides_earlier_calls; /* tasks that were waiting as its probe went in */
    struct kept_calls *slowest;
    int64_t calls_shown;
};

/* The points of spans that a function is. */
struct agent_points {
    struct recorded_point items[RECORDING_POINTS];
    size_t count;
};

struct sources;

/* What differs between runtimes. */
struct recorded_runtime {
    struct text_codec codec;
    /* The name of a recorded_failure's type, for the caller to free; or NULL. */
    char *(*name_failure)(void *owner, const uint64_t type[2]);
    /* Whether a frame lies between a task's first run and the code that called it. */
    bool (*starts_tasks)(const char *function);
    /* Whether the code with this token, of generated_frame_token(), is a row's. */
    bool (*has_code)(void *owner, uint32_t row_id, uint32_t token);
    /* Is told of optimized code that was running at `found_ns`, just before probes went in. */
    void (*note_old_code)(const struct sources *sources, void *owner, const struct frame *frame,
                          uint32_t token, int64_t found_ns);
};

struct source {
    struct recording *recording; /* the target can change it at any time */
    void *owner;                 /* for the recorded_runtime */
    pid_t pid;
    uint32_t exec_id;
    int64_t clock_offset_ns;
    uint32_t last_capture;
    struct table rows; /* by index: those that it has or has had */

    bool has_own_ids;  /* it is in another pid namespace */
    struct table tids; /* its ids for threads, to ours */
    int64_t tids_read_ns;
    uint64_t log_read;
    uint64_t lost[RECORDING_LOSSES];
    struct table failure_names; /* by index */
    struct source_cells *cells;
};

/* Set the members above the gap, and zero the rest. */
struct sources {
    struct target *target;
    struct live_rows *live_rows; /* the kernel's */
    struct explainer *explainer;
    struct monitor_handles *monitor;
    const struct recorded_runtime *runtime;

    VEC(struct agent_row *) rows; /* by index, less one */
    struct table latest;          /* by id */
    VEC(struct source *) all;
};

/* NULL unless it is one of the source's. */
struct agent_row *source_row(const struct source *source, uint32_t index);
/* NULL once it has ended or executed another program. */
const struct process *source_process(const struct sources *sources, const struct source *source);
/* Our id for one of its threads; 0 if that has gone unseen. */
pid_t source_tid(struct source *source, uint32_t own_tid);
/* A time of its clock, on ours. */
int64_t source_time_ns(const struct source *source, uint64_t own_ns);
/* An untrusted count or duration, small enough to add a few of. */
int64_t recorded_amount(uint64_t amount);
/* The last index of a pool that has been handed out. */
uint32_t recorded_last(const uint32_t *last, uint32_t capacity);

/* The frame that called a row, among those further and further out. NULL if it is not known. */
const struct frame *sources_caller(const struct sources *sources, const struct agent_row *row,
                                   const struct frame *const frames[RECORDING_CALLERS]);
void source_name_callers(const struct sources *sources, const struct source *source,
                         const uint64_t addresses[RECORDING_CALLERS],
                         const struct frame *frames[RECORDING_CALLERS]);
