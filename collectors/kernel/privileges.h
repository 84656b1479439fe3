/* The capabilities that perfdash needs when it is not root, and the commands that grant them. */
#pragma once

#include "collectors/kernel/links.h"

#include <limits.h>

struct privileges_text {
    char text[PATH_MAX + 256];
};

/* "cap_bpf,cap_perfmon": those that perfdash would use and lacks. Empty if it has them all. */
struct privileges_text privileges_missing(enum link_method method);
/* The setcap command that lets any user run this executable. */
struct privileges_text privileges_setcap_line(enum link_method method);
/* One line on what to do when the kernel says that something is not permitted. */
struct privileges_text privileges_remedy(enum link_method method);
/* Whether this process has a capability, such as CAP_BPF. */
bool privileges_have(int capability);
/* Whether perf_event_paranoid keeps this process from all perf events. Debian's and Ubuntu's
 * kernels have a level above 2 that only CAP_SYS_ADMIN passes. */
bool privileges_perf_is_restricted(void);
