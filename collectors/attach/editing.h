/* Changing a row's fields, split and filter while it counts. Its figures go on. */
#pragma once

#include "collectors/attach/probes.h"
#include "snapshot/row_edits.h"

/* The part of an edit that is only about the rule. What is new in that is in `arena`. */
bool editing_change_rule(struct probe_rule *rule, const struct row_edit *edit, struct arena *arena,
                         struct error *error);

/* Whether the next two can do without waiting for debug information. See rehearsal.h. */
bool editing_rehearse(struct probes *probes, uint32_t row_id, const char *path);
/* A failure leaves the row as it was. */
bool editing_apply(struct probes *probes, const struct row_edit *edit, struct error *error);
/* For the caller to release by its arena. */
const struct parameter_listing *editing_list(struct probes *probes, uint32_t row_id,
                                             const char *path);

/* What the rules point to lasts as long as the session. */
struct edited_rows editing_rules(const struct probes *probes);
/* One row's rule, without what is there by default. */
struct edited_row editing_saved_rule(const struct live_rows *live_rows, const struct live_row *row);
