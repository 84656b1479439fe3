/*
 * A calibrator is a process of perfdash's own that calls the specimens and times them. With a
 * program attached to their sites, that tells what its probes cost on this machine.
 */
#pragma once

#include "collectors/arch/specimens.h"
#include "collectors/kernel/links.h"

/* What to attach to one shape. */
struct calibration_probes {
    int program_fd;
    int return_program_fd; /* for SHAPE_TRAMPOLINE's exit */
    uint64_t entry_cookie, exit_cookie;
};

struct calibrator;

/* `closer` outlives it, and gets its links at the end. */
struct calibrator *calibrator_create(enum link_method method, struct link_closer *closer,
                                     struct error *error);
void calibrator_destroy(struct calibrator *calibrator);
pid_t calibrator_pid(const struct calibrator *calibrator);

bool calibrator_attach(struct calibrator *calibrator, enum specimen_shape shape,
                       const struct calibration_probes *probes, struct error *error);

struct calibration {
    double call_ns; /* the median over short batches, which an interruption does not move */
    int64_t calls;
};

/* Calls a shape for about 2 ms; longer only where a few dozen calls take longer than that. */
bool calibrator_run(struct calibrator *calibrator, enum specimen_shape shape,
                    struct calibration *result, struct error *error);
