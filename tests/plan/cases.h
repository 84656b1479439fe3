/*
 * The planner's test cases are assembly with the expected plan written into it. These macros turn
 * the notes into the table that tests/unit/test_plan.c reads. None of the code is ever run.
 */
#pragma once

#define RECORD_CASE 0
#define RECORD_SITE 1
#define RECORD_END 2

/* How a case is planned. By default it is tuned, and timed at sites. */
#define OPTION_PLAIN 0x1
#define OPTION_AUTO 0x2
#define OPTION_TRAMPOLINE 0x4
#define OPTION_COUNT 0x8
#define OPTION_RESULT 0x10
#define OPTION_TWO_ARGUMENTS 0x20
#define OPTION_GO 0x40
#define OPTION_GO_ASSEMBLY 0x80
#define OPTION_SHADOW_STACK 0x100
#define OPTION_CALLER 0x200 /* asks for a caller's exit after the function's first call */

#ifndef __ASSEMBLER__

#include <stdint.h>

struct record {
    const char *name;
    const char *note; /* a part of the plan's note, or "" if it has none */
    const uint8_t *address;
    int32_t type;
    int32_t options;
    int32_t kind; /* enum plan_kind, or enum site_role */
    int32_t frame_offset;
    int32_t condition;
};

extern const struct record plan_records[];

#endif
