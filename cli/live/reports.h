/*
 * Hands what the session reports to those who need it: the dashboard, the outputs and the
 * watchdog. Under --reattach it also tells the session of the target's successor.
 */
#pragma once

#include "cli/live/holding.h"
#include "cli/live/outputs.h"
#include "cli/watch/successor.h"

/* Set the members above the gap, and zero the rest. */
struct reports {
    const struct settings *settings;
    struct notifier *notifier;
    struct ending *ending;
    struct attachment *attachment;
    const struct profile *first_profile; /* what the session started with */
    struct outputs *outputs;
    struct watchdog *watchdog;
    struct holding *holding; /* NULL unless this is `run` */

    struct successors successors;
    bool is_adopting;
};

void reports_handle(struct reports *reports);
/* Looks for successors. Returns when to call it again, or INT64_MAX. */
int64_t reports_tend_successors(struct reports *reports);
