/*
 * The kernel does not see one fiber wake another. A probe on the runtime's function for that does,
 * but a busy program calls it too often to leave it in. So it goes in when some call is seen to be
 * parked for another fiber, and out when none has been for a while. If it takes more than a
 * fiftieth of a CPU, the kernel says so, and it stays out for some seconds.
 */
#pragma once

#include "collectors/attach/probes.h"

/* Set `probes`, and zero the rest. */
struct readiers {
    struct probes *probes;
    VEC(struct uprobe *) uprobes;
    struct table searched; /* images */
    bool are_in, has_new;
    int64_t wanted_until_ns, barred_until_ns;
};

void readiers_finish(struct readiers *readiers);
void readiers_want(struct readiers *readiers, const struct process *process, int64_t now_ns);
/* Puts the probes in or takes them out. */
void readiers_review(struct readiers *readiers, int64_t now_ns);
