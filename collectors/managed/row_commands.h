/* What the dashboard asks of a method's row. */
#pragma once

#include "collectors/rows/selection.h"
#include "snapshot/row_edits.h"

struct managed;

/* These three serve as members of a struct monitor_type. */
const struct parameter_listing *managed_list_fields(const void *monitor, uint32_t row_id);
bool managed_edit(void *monitor, const struct row_edit *edit, struct error *error);
void managed_list_edited(const void *monitor, struct edited_rows *edited);

/* Adds a rule to `selection` for each of the program's own methods that the row's method calls. */
bool managed_choose_callees(struct managed *managed, uint32_t row_id, struct selection *selection,
                            struct error *error);
