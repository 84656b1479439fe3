/* The part of `list --plan` for coroutines and async functions. */
#pragma once

#include "collectors/plan/plan.h"
#include "collectors/symbols/probe.h"

/* These print a plan, and append its sites. The first returns false if the match is to be probed
 * like any other function, and the second if no copy can be timed. */
bool list_coroutine(struct planner *planner, const struct match *match, struct sites *sites);
bool list_coroutine_copies(struct planner *planner, const struct match *match, struct sites *sites);
