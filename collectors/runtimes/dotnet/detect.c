#include "collectors/runtimes/dotnet/detect.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/proc/memory_map.h"
#include "collectors/proc/task.h"
#include "collectors/symbols/image_raw.h"

#include <unistd.h>

#define STARTUP_NS (2 * NS_PER_S)

enum {
    MOST_VARIABLE_BYTES = 4 << 20,
    MOST_EXPORTED_BYTES = 128 << 10,
};

/* A program that was compiled ahead of time, or a single-file one. Every process is asked this
 * often, so no symbol table is searched. */
static bool has_runtime_built_in(const struct space *space)
{
    static const char exported[] = "DotNetRuntimeInfo";
    const struct elf_file *file = image_file(space->modules[0].image);
    struct section section = {0};
    if (!space->has_generated_code)
        return elf_file_find_section(file, "__managedcode", &section);
    struct bytes names = elf_file_find_section(file, ".dynstr", &section)
                             ? elf_file_section_bytes(file, section.handle)
                             : (struct bytes){0};
    return names.size && names.size < MOST_EXPORTED_BYTES &&
           memmem(names.data, names.size, exported, sizeof exported);
}

const struct module *dotnet_runtime_module(const struct space *space)
{
    for (size_t i = 0; space && i < space->module_count; i++)
        if (strcmp(image_name(space->modules[i].image), "libcoreclr.so") == 0)
            return &space->modules[i];
    return space && space->module_count && has_runtime_built_in(space) ? &space->modules[0] : NULL;
}

/* It loads its compiler once it can be asked for events, and before it runs any managed code. */
bool dotnet_is_starting(const struct space *space)
{
    bool has_runtime = false, has_compiler = false;
    for (size_t i = 0; i < space->module_count; i++) {
        has_runtime |= strcmp(image_name(space->modules[i].image), "libcoreclr.so") == 0;
        has_compiler |= strcmp(image_name(space->modules[i].image), "libclrjit.so") == 0;
    }
    return has_runtime && !has_compiler;
}

bool dotnet_is_in(const struct space *space)
{
    return dotnet_runtime_module(space) != NULL;
}

struct addresses dotnet_read_variables(const struct space *space, pid_t pid)
{
    const struct module *module = dotnet_runtime_module(space);
    struct section section = {0};
    if (!module || !elf_file_find_section(image_file(module->image), ".bss", &section))
        return (struct addresses){0};
    size_t size = MIN(section.header.sh_size, MOST_VARIABLE_BYTES);
    uint64_t *words = xcalloc(size / sizeof *words + 1, sizeof *words);
    size_t count =
        task_memory_read(pid, module->bias + section.header.sh_addr, words, size) / sizeof *words;
    return (struct addresses){words, count, count};
}

bool dotnet_may_be_allocated(uint64_t word)
{
    return word > UINT16_MAX && word < UINT64_C(1) << 47 && word % 16 == 0;
}

struct startup {
    bool has_own_files, has_loaded_facade;
};

static void on_mapping(void *context, const struct mapping *mapping)
{
    struct startup *startup = context;
    startup->has_own_files |= text_glob("*/libcoreclr.so", mapping->path);
    startup->has_loaded_facade |= text_glob("*/System.Runtime.dll", mapping->path);
}

/* A program reaches even System.Object through that assembly, which the runtime itself does not
 * use. */
bool dotnet_may_have_begun(pid_t pid)
{
    struct startup startup = {0};
    memory_map_each(pid, on_mapping, &startup);
    return !startup.has_own_files || startup.has_loaded_facade;
}

int64_t dotnet_startup_left_ns(pid_t pid)
{
    int64_t age_ns = task_age_ns(pid);
    return age_ns >= 0 && age_ns < STARTUP_NS && dotnet_may_have_begun(pid) ? STARTUP_NS - age_ns
                                                                            : 0;
}

void dotnet_await_startup(pid_t pid)
{
    usleep((useconds_t)(dotnet_startup_left_ns(pid) / NS_PER_US));
}
