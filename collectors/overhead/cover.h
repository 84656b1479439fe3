/* Covering a caller: giving a row an exit site just after one of the calls to it. */
#pragma once

#include "collectors/rows/live_row.h"

#include <sys/types.h>

struct cover *cover_create(void);
void cover_destroy(struct cover *cover);

/* False if the planner finds no site there, or escapes.h rules it out. `return_address` is in
 * process `pid`. */
bool cover_caller(struct engine *engine, struct live_row *row, pid_t pid, uint64_t return_address);
/* What one return to a covered caller costs; 0 for any other. */
int64_t cover_cost_ns(const struct engine *engine, const struct live_row *row,
                      uint64_t return_address);
/* Covers the direct calls to these rows from their own files, whether or not they have been made,
 * and sets each row's `direct_callers_covered`.
 */
void cover_direct_callers(struct engine *engine, struct live_row *const *rows, size_t count);

/* Tells the kernel of the callers covered since the last time. Their probes must be in place. */
void cover_publish(struct engine *engine);
/* Tells it that no caller is covered. */
void cover_forget(struct engine *engine);
