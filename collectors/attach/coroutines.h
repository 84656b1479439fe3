/* Gives a row the uprobes that join a coroutine's resumptions into calls: see
 * symbols/coroutines.h, and bpf/coroutines.bpf.h for what they do. */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/plan/coroutine_steps.h"

/* False if the function at `instance` is to be probed like any other. If that is because it is a
 * coroutine that cannot be followed, the row has a note. */
bool coroutine_place(struct probes *probes, struct live_row *row, struct instance instance);
/* The same for the inlined copies of a match. The row has a note on those that have no steps. */
void coroutine_place_copies(struct probes *probes, struct live_row *row, const struct match *match,
                            const struct coroutine_steps *steps);
