/* Changing the split and the filter of a .NET row from the dashboard. It always has all its fields.
 */
#pragma once

#include "collectors/rows/selection.h"
#include "snapshot/row_edits.h"

/* What has been chosen holds over what the rules say. */
struct choices {
    bool has_split, has_filter;
    const char *by;
    enum split_form by_form;
    const struct filter *where;
};

/* `fields` are those of an example. Strings go into `arena`. */
bool choices_edit(struct choices *choices, const struct row_edit *edit, struct fields fields,
                  struct arena *arena, struct error *error);
void choices_apply(const struct choices *choices, struct probe_rule *settings);
/* For the caller to release by its arena. */
const struct parameter_listing *choices_list(uint32_t row_id, struct fields fields);
