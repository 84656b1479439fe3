#include "tests/plan/cases.h"

#include "tests/plan/macros.inc"

        .section .data.rel.ro.records, "aw"
        .balign 8
        .globl plan_records
plan_records:
        .text

#include "tests/plan/entries.inc"
#include "tests/plan/exits.inc"
#include "tests/plan/jumps.inc"
#include "tests/plan/stacks.inc"

        record RECORD_END
        .section .note.GNU-stack, "", @progbits
