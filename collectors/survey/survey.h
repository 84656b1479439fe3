/* Looking around before choosing probes. These share no state, so any thread may call them. */
#pragma once

#include "snapshot/catalog.h"

#include <sys/types.h>

/* Every function and event of `pid`, ranked by `sample_ns` of CPU sampling (0 skips that) and by
 * where its threads are blocked. At most 64 threads are sampled at a time, and those that live for
 * less than a few milliseconds are missed. Release it through its arena. */
const struct catalog *survey_functions(pid_t pid, int64_t sample_ns, struct error *error);

/* Takes about a fifth of a second, to see who uses the CPU. Release it through its arena. */
const struct process_list *survey_processes(struct error *error);
