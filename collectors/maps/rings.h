/* The kernel's three ring buffers: notices about processes, evidence, and the call log. */
#pragma once

#include "base/error.h"

struct engine;

struct rings *rings_create(struct engine *engine, struct error *error);
void rings_destroy(struct rings *rings);

/* Each takes a bounded number of records, and returns whether there are more. */
bool rings_read_notices(struct rings *rings);
bool rings_read_records(struct rings *rings);
