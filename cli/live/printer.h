/*
 * Batch output: each interval and the final report, as text or JSON lines, on standard output.
 * A job does the printing, so a reader that has paused holds up neither the watchdog nor signals.
 */
#pragma once

#include "cli/live/ending.h"
#include "cli/live/settings.h"

/* Set the members above the gap, and zero the rest. */
struct printer {
    const struct settings *settings;
    struct notifier *notifier;
    struct jobs *jobs;
    struct ending *ending;

    const struct snapshot *printed; /* where the next interval starts */
    const struct snapshot *newest;  /* saved to a file if the reader stalls */
    bool is_busy, is_closed;
};

void printer_print_interval(struct printer *printer, const struct snapshot *snapshot);
/* Returns once all is printed, or a signal says not to wait for a slow reader. */
void printer_print_final(struct printer *printer, const struct snapshot *snapshot);
void printer_finish(struct printer *printer);
