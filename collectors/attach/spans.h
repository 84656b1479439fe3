/* Making a span's row, and hanging its points on the rows of functions and events. */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/attach/rules.h"

/* `probed` is what `rule`, a point of a span, has matched. */
bool span_add_point(struct probes *probes, const struct rule *rule, struct live_row *row,
                    struct error *error);

/* Whether `probed` is a point of a span that is in use. */
bool spans_depend_on(const struct probes *probes, const struct live_row *row);
/* A span counts only while all of its points do, and is sampled or paused when one of them is. */
void spans_follow_points(struct probes *probes);
