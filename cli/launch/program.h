/* What a process that has only just started may go on to do, judged by its executable. */
#pragma once

#include "collectors/rows/selection.h"

#include <sys/types.h>

/* A shell, or a tool such as env or nice, whose job is to start another program. */
bool program_is_wrapper(pid_t pid);

/* Whether it has a call that loads a library or starts a program. */
bool program_may_get_more_code(pid_t pid);

enum program_match {
    MATCH_NOW,
    MATCH_LATER, /* perhaps, in a library that it loads or a program that it starts */
    MATCH_NEVER,
};

/* When every probe that must match will. Unless that is now, `error` explains the worst one. */
enum program_match program_check_probes(pid_t pid, const struct selection *selection,
                                        struct error *error);
