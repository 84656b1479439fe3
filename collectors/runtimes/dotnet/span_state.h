/* The state of spans, which event_spans.c and span_pairing.c keep, and span_report.c shows. */
#pragma once

#include "collectors/rows/kept_calls.h"
#include "collectors/runtimes/dotnet/choices.h"
#include "collectors/runtimes/dotnet/early_ends.h"
#include "collectors/runtimes/dotnet/source.h"
#include "collectors/runtimes/dotnet/splitter.h"
#include "collectors/runtimes/monitor.h"
#include "snapshot/tally.h"

#include <sys/queue.h>

/* One that has begun and not ended. */
struct open_span {
    TAILQ_ENTRY(open_span) links;
    struct event_span *span;
    uint64_t key, serial;
    struct occurrence *first; /* with the fields of all its points so far */
    int reached;              /* the index of its last point */
    int64_t reached_ns;
    int64_t left_ns; /* when its thread ended or threw, or it got `stray_end`; else 0 */
    /* A Stop event with only the id of this activity around it was that of this span or of another
     * within it. NULL if there was none. */
    struct occurrence *stray_end;
    bool on_thread, by_fallback, stuck;
};

struct span_step {
    const char *name;
    struct tally tally;
    int64_t since_start_ns;
};

struct event_span {
    uint32_t id;
    struct span_rule rule;
    struct probe_rule settings;
    struct choices choices;
    struct occurrence *example; /* of the last that completed, or NULL */
    struct source *source;      /* NULL until its first point is known */
    struct sources all_sources;
    int last_index;
    bool is_left_by_throw;
    int64_t first_activity_ns; /* when one first began with an activity id; 0 if none has */
    struct span_step steps[SELECTION_MAX_POINTS];

    TAILQ_HEAD(open_spans, open_span) open; /* the oldest first */
    int64_t open_count, abandoned, untimed, filtered;
    struct tally tally;
    struct splitter splitter;
    struct kept_calls *slowest;
    int64_t window; /* of its recent slow calls */
    struct row_coverage coverage;
};

struct event_spans {
    struct monitor_handles *handles;
    VEC(struct event_span *) all;
    struct table open_by_key;
    struct early_ends early_ends;
    struct activities *activities;
    uint64_t last_serial;
    int64_t lost; /* left untimed because too many were open */
};
