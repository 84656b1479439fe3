/* Tells the kernel which field a row is split by. */
#pragma once

#include "collectors/rows/live_row.h"

/* Whether `rule`, whose fields are bound, has a split that suits its field, or none. */
bool splitting_check(const struct live_row *row, const struct probe_rule *rule,
                     struct error *error);
/* Starts the split of the row's rule with no values, and ends any earlier one. */
void splitting_start(struct maps *maps, struct live_row *row);
