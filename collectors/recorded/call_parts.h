/* What the slow, logged and open calls of agent rows have in common. `call` is always a copy. */
#pragma once

#include "collectors/recorded/sources.h"

/* Copies a call out of a recording. NULL unless it belongs to a row that the source shows. */
struct agent_row *call_read(const struct source *source, const struct recorded_call *shared,
                            struct recorded_call *call);
struct fields call_fields(const struct sources *sources, const struct agent_row *row,
                          const struct recorded_call *call, bool is_open, struct arena *arena);
/* NULL if it is not known. */
const struct frame *call_caller(const struct sources *sources, const struct source *source,
                                const struct agent_row *row, const struct recorded_call *call);
/* Of a task: its own function, those of the tasks that await it, and the caller of the last. */
struct stack call_task_stack(const struct sources *sources, const struct source *source,
                             const struct recorded_call *call, struct arena *arena);
/* A stretch of the call on one thread. `call` is NULL if it began before the probe. */
struct explained_call call_to_explain(const struct sources *sources, const struct source *source,
                                      const struct agent_row *row, const struct recorded_call *call,
                                      pid_t tid, int64_t start_ns, int64_t end_ns);
/* For a task: `why`, which is of one run that began `after_ns` into it, and the time it awaited. */
struct why call_add_awaiting(const struct source *source, const struct recorded_call *call,
                             struct why why, int64_t after_ns, int64_t awaited_ns,
                             struct arena *arena);
