/*
 * Keeping the calls that wait off their threads, under an id that their runtime gives them.
 *
 * That id may be known only as the first run leaves its thread, by when another thread may have
 * resumed the task and even ended it. So an end that finds no task is left in `early_ends`, the
 * first run looks there after filing the task, and whichever comes second counts the call.
 */
#pragma once

#include "agent/tally.h"
#include "agent/values.h"

struct task_end {
    uint64_t end_ns;
    uint32_t flags, failure; /* as for a call */
    struct value_source result;
};

/* NULL if it is not filed. */
struct recorded_call *tasks_find(struct recording *recording, uint32_t id);
/* These two take a run that has just ended. `sibling` is as in struct recorded_waiting. */
void tasks_file(struct recording *recording, const struct recorded_call *first_run,
                uint32_t sibling, const struct thread_place *place);
void tasks_add_run(struct recording *recording, const struct recorded_call *run);
void tasks_end(struct recording *recording, uint32_t id, uint32_t row, const struct task_end *end,
               const struct thread_place *place);
/* Counts a row's tasks or spans as untimed, since their ends will not be seen. */
void tasks_drop(struct recording *recording, uint32_t row);
