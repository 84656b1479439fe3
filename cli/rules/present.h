/* The selection as it stands, after probes were added, edited and removed in the dashboard. */
#pragma once

#include "cli/rules/profile.h"

/*
 * Initializes `present` with the rules of `asked`, put right by the rows of `snapshot`: a rule that
 * names a removed or edited row gives way to the rows that remain, and rows that no rule names are
 * added.
 */
void profile_init_present(struct profile *present, const struct profile *asked,
                          const struct snapshot *snapshot, const struct edited_rows *edited);
