/*
 * A span is the time from one probed point to another. This makes its row, and has the functions
 * and events that are its points report to it.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/attach/rules.h"

/* `row` is what `rule`, a point of a span, has matched. */
bool span_add_point(struct probes *probes, const struct rule *rule, struct live_row *row,
                    struct error *error);

/* Whether `row` is a point of a span that is in use. */
bool spans_depend_on(const struct probes *probes, const struct live_row *row);
/* A span counts only while all of its points do, and is sampled or paused when one of them is. */
void spans_follow_points(struct probes *probes);
/* A span's first points must all have the same. */
bool spans_same_fields(const struct probe_rule *a, const struct probe_rule *b);
/* "a..b", for the gap before the point with this index. */
const char *span_step_name(struct arena *arena, const struct span_rule *settings, int index);
