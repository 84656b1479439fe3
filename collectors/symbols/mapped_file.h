/* Opening the very file that a process has mapped: deleted, replaced or in another mount namespace.
 */
#pragma once

#include "collectors/proc/memory_map.h"

/* `tid` is a live thread of the process. Returns -1 on failure. */
int mapped_file_open(pid_t tid, const struct mapping *mapping);
