/* From a TARGET, as the user types it, to processes. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/types.h>

struct pids VEC_OF(pid_t);

/*
 * Appends the processes that `text` names: pids or thread ids with commas between them, or the name
 * or path of a program. A name that fits one process and its descendants gives the eldest; one that
 * fits unrelated processes is an error that lists them.
 */
bool target_resolve(const char *text, struct pids *pids, struct error *error);
