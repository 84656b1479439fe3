/*
 * Spans whose points are .NET events: those that the user defines, and one for each pair of Start
 * and Stop events.
 */
#pragma once

#include "collectors/runtimes/dotnet/span_pairing.h"
#include "collectors/runtimes/monitor.h"

struct event_spans *event_spans_create(struct monitor_handles *handles);
void event_spans_destroy(struct event_spans *spans);

/* The one with the name of `rule`, which is made if need be. NULL if there are too many. */
struct event_span *event_spans_get(struct event_spans *spans, const struct span_rule *rule);
/* Its settings, from now on. This also brings back one that was removed. */
void event_span_configure(struct event_span *span, const struct probe_rule *settings);
/* It has a point among that source's events. The first point's source is the row's. */
void event_span_add_source(struct event_span *span, struct source *source, bool is_first);
bool event_span_is_removed(const struct event_span *span);

/* These are as in struct monitor_type. */
bool event_spans_remove(struct event_spans *spans, uint32_t row_id);
const struct parameter_listing *event_spans_list_fields(const struct event_spans *spans,
                                                        uint32_t row_id);
bool event_spans_edit(struct event_spans *spans, const struct row_edit *edit, struct error *error);
void event_spans_list_edited(const struct event_spans *spans, struct edited_rows *edited);

/* `now_ns` is the time up to which events have come. Returns whether one has newly become stuck. */
bool event_spans_check(struct event_spans *spans, int64_t now_ns);
void event_spans_reset_recent(struct event_spans *spans);
void event_spans_collect(struct event_spans *spans, struct snapshot *snapshot, int64_t now_ns);
