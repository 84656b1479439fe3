/* The row of one kind of .NET event: counting it, and showing it. event_rows.h sets it up. */
#pragma once

#include "collectors/rows/kept_calls.h"
#include "collectors/runtimes/dotnet/choices.h"
#include "collectors/runtimes/dotnet/event_spans.h"
#include "collectors/runtimes/dotnet/splitter.h"
#include "snapshot/tally.h"

struct event_row {
    uint32_t id;
    const char *name;
    struct source *source;
    struct trace_type type;  /* without its name and fields */
    struct fields described; /* their names */
    bool has_other_fields;
    struct probe_rule settings;
    struct choices choices;
    bool is_selected;
    VEC(struct event_point) points;

    int64_t count, filtered;
    struct splitter splitter;
    const char *measured; /* the field in `distribution` */
    struct tally distribution;
    bool has_unmeasured;
    /* The latest are only copied as they come. Each snapshot names and keeps those. */
    struct occurrence *latest[KEPT_SAMPLES];
    struct kept_calls *recent;
    struct occurrence *example; /* one of those, or NULL */
    struct row_coverage coverage;
};

void event_row_destroy(struct event_row *row);
/* Whether its events matter. */
bool event_row_is_used(const struct event_row *row);
/* Also passes it on to the spans that it is a point of. */
void event_row_count(struct event_row *row, struct monitor_handles *handles,
                     struct event_spans *spans, const struct occurrence *occurrence);
struct event event_row_collect(struct event_row *row, struct target *target, struct arena *arena);
