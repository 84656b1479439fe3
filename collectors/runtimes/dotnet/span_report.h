/* Spans of .NET events as they are shown. */
#pragma once

#include "collectors/runtimes/dotnet/span_state.h"

const char *span_category(const struct event_span *span);
/* Its limit for being stuck; not above 0 if it has none. */
int64_t span_limit_ns(const struct event_spans *spans, const struct event_span *span);
const struct slow_call *span_slow_call(const struct open_span *open, int64_t duration_ns,
                                       struct target *target, struct arena *arena);
/* Adds their rows and open calls. */
void span_report_all(struct event_spans *spans, struct snapshot *snapshot, int64_t now_ns);
