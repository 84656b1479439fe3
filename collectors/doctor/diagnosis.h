/* A diagnosis tries each thing that perfdash needs of the machine or of a process, one at a time,
 * and says how to mend what fails. */
#pragma once

#include "base/vec.h"
#include "collectors/kernel/features.h"

enum verdict {
    VERDICT_OK,
    VERDICT_LIMITED, /* perfdash works, but not all of it */
    VERDICT_FAILED,  /* perfdash cannot work */
    VERDICT_UNTRIED, /* it depends on something that failed */
};

struct diagnosis_finding {
    const char *subject; /* static */
    enum verdict verdict;
    char *text; /* what was seen; further lines are the remedy. It may hold untrusted names */
};

struct diagnosis {
    VEC(struct diagnosis_finding) findings;
    struct features features;
    struct link_closer *closer;
    bool can_load, can_probe;
};

/* Examines the machine. */
void diagnosis_init(struct diagnosis *diagnosis);
/* Examines a process. For a moment it has one probe, on its entry point, which has already run. */
void diagnosis_add_process(struct diagnosis *diagnosis, pid_t pid);
void diagnosis_finish(struct diagnosis *diagnosis);

/* Returns whether the verdict is VERDICT_OK. */
bool diagnosis_note(struct diagnosis *diagnosis, const char *subject, enum verdict verdict,
                    const char *format, ...) PRINTF_LIKE(4);
