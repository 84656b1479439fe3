#include "collectors/kernel/privileges.h"

#include "base/file.h"
#include "base/memory.h"
#include "collectors/kernel/trial.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct need {
    const char *name;
    int capability;
} needs[] = {
    {"cap_bpf", CAP_BPF},
    {"cap_perfmon", CAP_PERFMON},
    /* These three open another user's memory, and the files that it has mapped. */
    {"cap_sys_ptrace", CAP_SYS_PTRACE},
    {"cap_dac_read_search", CAP_DAC_READ_SEARCH},
    {"cap_checkpoint_restore", CAP_CHECKPOINT_RESTORE},
    /* Only for probes that are perf events, and where privileges_perf_is_restricted. */
    {"cap_sys_admin", CAP_SYS_ADMIN},
};

bool privileges_have(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

bool privileges_perf_is_restricted(void)
{
    char *level = file_read("/proc/sys/kernel/perf_event_paranoid", 32, NULL, NULL);
    bool is_high = level && strtol(level, NULL, 10) > 2;
    free(level);
    /* Other kernels take such a level for 2, at which anyone may sample their own user code. */
    return is_high && trial_open_sampler(false) == EACCES;
}

static void append(struct privileges_text *line, const char *text)
{
    size_t length = strlen(line->text);
    size_t added = MIN(strlen(text), sizeof(line->text) - length - 1);
    memcpy(line->text + length, text, added);
    line->text[length + added] = '\0';
}

static struct privileges_text list_needs(enum link_method method, bool only_missing)
{
    struct privileges_text list = {0};
    bool needs_admin = method == LINK_PERF || privileges_perf_is_restricted();
    for (const struct need *need = needs; need < needs + COUNT_OF(needs); need++) {
        if ((need->capability == CAP_SYS_ADMIN && !needs_admin) ||
            (only_missing && privileges_have(need->capability)))
            continue;
        append(&list, list.text[0] ? "," : "");
        append(&list, need->name);
    }
    return list;
}

struct privileges_text privileges_missing(enum link_method method)
{
    return list_needs(method, true);
}

struct privileges_text privileges_setcap_line(enum link_method method)
{
    char path[PATH_MAX] = {0};
    bool known = readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 && !strchr(path, '\'');
    const char *quote = strpbrk(path, " \t\"$&()*;<>?[\\`|") ? "'" : "";

    struct privileges_text line = {"sudo setcap "};
    append(&line, list_needs(method, false).text);
    append(&line, "=ep ");
    append(&line, quote);
    append(&line, known ? path : "PATH/TO/perfdash");
    append(&line, quote);
    return line;
}

struct privileges_text privileges_remedy(enum link_method method)
{
    if (geteuid() == 0)
        return (struct privileges_text){"Run perfdash on the host, or in a container started with "
                                        "--privileged --pid=host."};
    struct privileges_text line = {"Run it with sudo, or allow it once: "};
    append(&line, privileges_setcap_line(method).text);
    return line;
}
