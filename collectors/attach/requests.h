/* What the user can ask of the probes: to start, and to change while they run. */
#pragma once

#include "collectors/rows/selection.h"

#include <sys/types.h>

struct engine;

/* Loads the kernel program and attaches the options' selection to the options' processes. */
bool request_start(struct engine *engine, struct error *error);
bool request_add(struct engine *engine, const struct selection *selection, struct error *error);
bool request_add_callees(struct engine *engine, uint32_t row_id, struct error *error);
bool request_remove(struct engine *engine, uint32_t row_id, struct error *error);
bool request_adopt(struct engine *engine, pid_t pid, struct error *error);
