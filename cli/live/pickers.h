/* Fills the dashboard's pickers of processes and of functions. Jobs do the looking. */
#pragma once

#include "cli/common/notifier.h"
#include "cli/live/attachment.h"
#include "cli/live/ending.h"

struct pickers {
    struct notifier *notifier;
    struct jobs *jobs;
    struct ending *ending;
    const struct attachment *attachment;

    bool is_surveying;
    bool is_drilling; /* see drill.h */
};

void pickers_list_processes(struct pickers *pickers);
/* The list comes twice: by name at once, and ranked after a second of sampling. `children` is
 * whether the session follows them. */
void pickers_list_functions(struct pickers *pickers, bool children);
