/* Spans whose points are .NET methods. The agent pairs the points: see agent/spans.h. */
#pragma once

#include "collectors/managed/state.h"

/* The rules by which one method is a point of spans. */
struct point_rules VEC_OF(const struct rule *);

/* Fails if the rule's span has a point that is no method, or one that the agent cannot serve. */
bool method_spans_check(const struct rules *rules, const struct rule *rule, struct error *error);
/* Adds the fields by which its spans are paired, split and filtered to a method's settings. */
void method_spans_add_fields(const struct point_rules *rules, struct probe_rule *settings,
                             struct arena *arena);
/* Sets the points of a method whose fields are bound, and makes the rows of their spans. */
bool method_spans_place(struct managed_rows *rows, const struct point_rules *rules,
                        const struct live_row *method, bool is_async, struct agent_points *points,
                        struct error *error);
/* Starts the spans whose first point a row is, once that is probed. */
bool method_spans_enable(struct managed_rows *rows, struct source *source,
                         const struct agent_row *row, struct error *error);
/* Whether the row is a point of a span that counts. */
bool method_spans_need(const struct managed_rows *rows, const struct agent_row *row);
