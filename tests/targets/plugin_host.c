/*
 * Loads the library that its argument names. A line holds any of the words "load", "call" (100
 * calls), "old" (30 calls of the version OLD) and "unload", which act at once, in this order.
 */
#include "target.h"

#include <dlfcn.h>

static int64_t calls;

PROBED void host_work(int (*plugin_work)(int), int times)
{
    MUST(plugin_work);
    for (int i = 0; i < times; i++, calls++) {
        plugin_work(i);
        target_pace();
    }
}

int main(int argc, char **argv)
{
    void *library = NULL;

    MUST(argc == 2);
    for (const char *line = target_next(); line; line = target_next()) {
        if (target_asks(line, "load"))
            MUST(library = dlopen(argv[1], RTLD_NOW));
        if (strstr(line, "call"))
            host_work((int (*)(int))dlsym(library, "plugin_work"), 100);
        if (strstr(line, "old"))
            host_work((int (*)(int))dlvsym(library, "plugin_work", "OLD"), 30);
        if (library && strstr(line, "unload"))
            MUST(dlclose(library) == 0);
        target_tell("calls", calls);
    }
    return 0;
}
