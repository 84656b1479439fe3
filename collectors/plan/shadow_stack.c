#include "collectors/plan/shadow_stack.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

enum {
    CPUINFO_BYTES = 16384 /* ample for the first CPU */
};

struct shadow_stack_rules shadow_stack_rules_for(const char *cpuinfo, int major, int minor)
{
    /* The kernel shows this flag only if it lets programs have one. Unread flags may hold it. */
    bool offered = strstr(cpuinfo, " user_shstk") || (!*cpuinfo && major >= 6);
    bool has_return_probes = major > 6 || (major == 6 && minor >= 11);
    return (struct shadow_stack_rules){offered, offered && !has_return_probes};
}

struct shadow_stack_rules shadow_stack_rules_here(void)
{
    char cpuinfo[CPUINFO_BYTES];
    size_t size = 0;
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (file) {
        size = fread(cpuinfo, 1, sizeof cpuinfo - 1, file);
        fclose(file);
    }
    cpuinfo[size] = '\0';

    struct utsname system = {0};
    uname(&system);
    char *end = NULL;
    int major = (int)strtol(system.release, &end, 10);
    return shadow_stack_rules_for(cpuinfo, major, *end ? (int)strtol(end + 1, NULL, 10) : 0);
}
