/* Plain bytes as the planner's source of code. Nothing is imported, and all of it is executable. */
#pragma once

#include "collectors/arch/code.h"
#include "collectors/plan/plan.h"

enum {
    RAW_MAX_REGIONS = 8
};

struct raw_region {
    struct region region;
    struct unwind_rule first_rule, later_rule; /* at its first instruction, and at all others */
    uint64_t landing_pad;                      /* or 0 */
};

struct raw_code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    struct raw_region regions[RAW_MAX_REGIONS];
};

/* `raw` must outlive the planner. */
struct planner *raw_code_planner(struct raw_code *raw);
