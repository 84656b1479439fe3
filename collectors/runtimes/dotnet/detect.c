#include "collectors/runtimes/dotnet/detect.h"

#include <string.h>

const struct module *dotnet_runtime_module(const struct space *space)
{
    for (size_t i = 0; space && i < space->module_count; i++)
        if (strcmp(image_name(space->modules[i].image), "libcoreclr.so") == 0)
            return &space->modules[i];
    /* A single-file program, and one that was compiled ahead of time. */
    static const char *const marks[] = {"DotNetRuntimeInfo", "DotNetRuntimeDebugHeader"};
    uint64_t address = 0;
    for (size_t i = 0; space && space->module_count && i < COUNT_OF(marks); i++)
        if (image_variable(space->modules[0].image, marks[i], &address))
            return &space->modules[0];
    return NULL;
}

bool dotnet_is_in(const struct space *space)
{
    return dotnet_runtime_module(space) != NULL;
}
