/*
 * Giving a row other fields while it counts. They can call for other sites: an entry before an
 * argument's register is overwritten, or an exit after the result is known.
 *
 *  1. replacing_begin places the row a second time, with entries that do nothing yet.
 *  2. replacing_switch makes those the row's entries, and the old ones stop. No call is missed.
 *  3. linking_apply takes out the probes that are no longer used.
 */
#pragma once

#include "collectors/attach/probes.h"

struct replacement {
    struct live_row *row;
    size_t old_count; /* so many of the row's uses are from before */
    bool adds_result;
};

/* `rule` has bound fields. The row keeps its present rule. */
struct replacement replacing_begin(struct probes *probes, struct live_row *row,
                                   const struct probe_rule *rule);
void replacing_switch(struct probes *probes, struct replacement replacement);
