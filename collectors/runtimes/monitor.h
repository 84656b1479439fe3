/*
 * A monitor measures what a runtime reports by itself, such as .NET's events. It uses no probes, so
 * a session that has only its rules needs neither BPF nor root.
 *
 * The session gives it the rules that it takes, polls it, and lets it add to each snapshot. It
 * finds the target's processes, as they come and go, in `target`. All of this is on the session's
 * thread.
 */
#pragma once

#include "collectors/rows/selection.h"
#include "collectors/target/target.h"
#include "snapshot/log_row.h"
#include "snapshot/row_edits.h"

struct monitor_handles {
    struct target *target;
    double max_overhead;    /* a share; negative for no guard */
    int64_t stuck_after_ns; /* for rows with no limit of their own; 0: none */
    int64_t log_above_ns;
    /* Writes to the call log. Use it only while monitor_is_logging. */
    void (*log)(void *context, struct log_row *row);
    void *log_context;
    uint32_t last_row_id;
};

/* All but `create` and `destroy` may be NULL. */
struct monitor_type {
    /* Whether a PROBE is for it. A span is if its first point is. */
    bool (*takes)(const char *probe);
    /* Whether it has something to offer for a process. */
    bool (*fits)(const struct space *space);
    /* Whether its runtime is in a process, but cannot be asked for anything yet. */
    bool (*awaits_runtime)(const struct space *space);
    void *(*create)(struct monitor_handles *handles);
    void (*destroy)(void *monitor);

    /* Takes its own rules, whose strings last, and returns once they are live. With `may_wait` it
     * is no error that no process has the runtime yet. */
    bool (*add)(void *monitor, const struct selection *selection, bool may_wait,
                struct error *error);
    /* False if the row is not one of its own. */
    bool (*remove)(void *monitor, uint32_t row_id);
    /* What the row can be split and filtered by; NULL if it is not one of its own. */
    const struct parameter_listing *(*list_fields)(const void *monitor, uint32_t row_id);
    /* For a row that it has listed the fields of. */
    bool (*edit)(void *monitor, const struct row_edit *edit, struct error *error);
    void (*list_edited)(const void *monitor, struct edited_rows *edited);
    /* The first required PROBE that has never matched, or NULL. */
    const char *(*unmatched)(const void *monitor);

    /* A descriptor that becomes readable when it is to be polled. */
    int (*fd)(const void *monitor);
    /* Returns when to poll it next. */
    int64_t (*poll)(void *monitor);
    /* How long it takes for what happens now to be in its figures. */
    int64_t (*lag_ns)(const void *monitor);
    /* A process is new, or is held with new code. Returns once nothing of it will be missed. */
    void (*catch_up)(void *monitor, pid_t pid);
    /* The session or the target has ended: takes in what is still on its way. A successor of the
     * target may follow. */
    void (*drain)(void *monitor);

    /* Returns whether a call has newly become stuck. */
    bool (*check)(void *monitor);
    /* Starts the lists of recent slow calls afresh. */
    void (*reset_recent)(void *monitor);
    /* Adds to a snapshot that has all else but its history. */
    void (*collect)(void *monitor, struct snapshot *snapshot);
};

extern const struct monitor_type dotnet_events_monitor, dotnet_counters_monitor,
    dotnet_names_monitor;

/* An id that no other row has. */
uint32_t monitor_new_row_id(struct monitor_handles *handles);
bool monitor_owns_row(uint32_t id);
bool monitor_is_logging(const struct monitor_handles *handles);
/* Adds copies of the functions, spans, events and open calls of `more`, and keeps each in order. */
void monitor_append(struct snapshot *snapshot, const struct snapshot *more);
