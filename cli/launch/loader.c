#include "cli/launch/loader.h"

#include "base/memory.h"
#include "cli/launch/elf_symbols.h"
#include "collectors/proc/task.h"

#include <link.h>
#include <string.h>

struct interface {
    uint64_t hook, state; /* in the file */
};

static void find_interface(void *context, const char *name, const GElf_Sym *symbol)
{
    struct interface *interface = context;
    if (strcmp(name, "_dl_debug_state") == 0)
        interface->hook = symbol->st_value;
    else if (strcmp(name, "_r_debug") == 0) /* glibc's; musl calls the hook only when it is done */
        interface->state = symbol->st_value + offsetof(struct r_debug, r_state);
}

struct loader loader_inspect(pid_t pid, const struct space *space)
{
    struct loader loader = {0};
    pid_t tid = task_live_thread(pid);
    Elf64_auxv_t items[128];
    size_t count = task_file_read(pid, tid, "auxv", (char *)items, sizeof items) / sizeof *items;
    uint64_t base = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i].a_type == AT_ENTRY)
            loader.entry = items[i].a_un.a_val;
        else if (items[i].a_type == AT_BASE)
            base = items[i].a_un.a_val;
    }
    loader.starts_program = base != 0;
    /* Without a base, the executable may itself be a loader that was run by name. */
    const struct module *module = !base && space->module_count ? &space->modules[0] : NULL;
    for (size_t i = 1; base && i < space->module_count; i++)
        if (space->modules[i].bias == base)
            module = &space->modules[i];
    if (!module)
        return loader;
    struct interface interface = {0};
    elf_symbols_each(image_fd(module->image), SHT_DYNSYM, find_interface, &interface);
    if (!interface.hook && !base)
        elf_symbols_each(image_fd(module->image), SHT_SYMTAB, find_interface, &interface);
    loader.hook = interface.hook ? interface.hook + module->bias : 0;
    int state = RT_CONSISTENT;
    if (interface.hook && interface.state)
        task_memory_read(tid, interface.state + module->bias, &state, sizeof state);
    loader.is_busy = state != RT_CONSISTENT;
    return loader;
}
