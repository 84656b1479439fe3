/* What `perfdash list --plan` shows of inlined copies and source lines. */
#pragma once

#include "collectors/plan/snippet_notes.h"
#include "collectors/symbols/probe.h"

/* Prints the plan for the match's snippets, and appends its sites. */
struct snippet_tally list_snippets(struct planner *planner, const struct match *match,
                                   bool count_only, struct sites *sites);
