/*
 * To cover a caller is to put a probe just after its call to a row's function, where the return can
 * be seen. caller_exits.h says when and why.
 */
#pragma once

#include "collectors/attach/escapes.h"

#include <sys/types.h>

struct cover *cover_create(struct uprobes *uprobes, struct escapes *escapes);
void cover_destroy(struct cover *cover);

/* False if the planner finds no site there, or escapes.h rules it out. `return_address` is in
 * process `pid`. */
bool cover_caller(struct cover *cover, struct live_row *row, pid_t pid, uint64_t return_address);
/* What one return to a covered caller costs; 0 for any other. */
int64_t cover_cost_ns(const struct cover *cover, const struct live_row *row,
                      uint64_t return_address);
/* Covers the direct calls to these rows from their own files, whether or not they have been made.
 */
void cover_direct_callers(struct cover *cover, struct live_row *const *rows, size_t count);

/* Whether that has covered all of them. */
bool cover_has_direct_callers(const struct cover *cover, const struct live_row *row);

/* Tells the kernel of the callers covered since the last time. Their probes must be in place. */
void cover_publish(struct cover *cover);
/* Tells it that no caller is covered. */
void cover_forget(struct cover *cover);
