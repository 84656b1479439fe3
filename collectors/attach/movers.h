/*
 * Programs that copy their own code, mostly to get it into huge pages. The copy would hold the
 * breakpoints, but the kernel would not know them there, and the program would die of SIGTRAP. So
 * movers are recognised beforehand, by their files, command line and environment, and code that is
 * still to be copied gets no probes.
 */
#pragma once

#include "collectors/attach/probes.h"

/* Code of one file that must not be probed in a process, by the file's own addresses. */
struct hazard {
    const struct image *image;
    uint64_t start, end;
    const char *cause; /* as a row's note; NULL if the process does not map the file yet */
    bool passes;       /* it ends with the program's start-up */
};

struct hazards VEC_OF(struct hazard);

/* What is known of one process since its last exec. Zeroed is nothing. */
struct mover_state {
    bool is_read;
    bool asks_for_large_pages, preloads_iodlr, asks_for_elfmap;
    bool started_up;
    int64_t first_seen_ns, first_cpu_ns;
};

/* What is known of each file. Zeroed is nothing. */
struct movers {
    struct table by_image;
};

void movers_finish(struct movers *movers);

/* Appends the hazards, as of now, in the files that have uprobes and in the target's executable. */
void movers_find_hazards(struct movers *movers, struct probes *probes,
                         const struct process *process, struct mover_state *state,
                         struct hazards *hazards);
