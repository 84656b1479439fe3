/* What this kernel and our privileges allow, found by trying, on perfdash's own processes. */
#pragma once

#include "collectors/kernel/links.h"

struct features {
    enum link_method method;
    bool trampoline_is_safe; /* false where a seccomp filter can kill a process for it */
};

/* Also silences libbpf and raises the limits on locked memory and open files, where allowed. Fails
 * with the cause and its remedy if nothing can be probed. */
bool features_detect(struct features *features, struct error *error);

/* The method that features_detect would choose. Without the privileges to try, it goes by the
 * kernel's version. PERFDASH_LINKS=perf in the environment forces perf events. */
enum link_method features_link_method(void);
bool features_perf_is_forced(void);
/* Whether the running kernel says that it is at least this version. */
bool features_kernel_is_at_least(int major, int minor);
