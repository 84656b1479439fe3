#include "collectors/managed/modules.h"

#include "collectors/managed/method_rows.h"
#include "collectors/managed/old_loops.h"
#include "collectors/runtimes/dotnet/utf16.h"
#include "collectors/symbols/managed_names.h"
#include "collectors/target/processes.h"

/* How long a thread that loads an assembly may be kept waiting. */
enum {
    HOLD_MS = 100,
    HOLD_AT_START_MS = 2000, /* in a process that has just started */
};

static size_t encode(const char *text, void *units)
{
    return utf16_from_utf8(text, units);
}

static char *name_exception(void *owner, const uint64_t type[2])
{
    struct managed_process *process = owner;
    const struct managed_module *module = table_get(&process->modules_by_id, type[0]);
    const struct assembly *assembly = module ? loaded_read(&process->files, module->file) : NULL;
    if (!assembly)
        return NULL;
    char *full_name = type_full_name(&assembly->metadata, (uint32_t)type[1]);
    char *name = managed_method_name(full_name, "");
    free(full_name);
    return name;
}

static bool starts_tasks(const char *function)
{
    return text_glob("System.Runtime.CompilerServices.Async*", function);
}

static bool has_code(void *owner, uint32_t row_id, uint32_t token)
{
    struct placed_methods found = method_rows_find(owner, row_id);
    bool has = false;
    vec_each(placed, &found)
        has |= placed->method.token == token || placed->method.code == token;
    vec_finish(&found);
    return has;
}

const struct recorded_runtime dotnet_recorded_runtime = {
    {sizeof(uint16_t), encode, utf16_to_utf8},
    name_exception,
    starts_tasks,
    has_code,
    old_loops_note,
};

bool modules_connect(struct managed_rows *rows, struct managed_process *process,
                     struct error *error)
{
    struct agent_link *link = process->rewriter.link =
        agent_link_open(process->pid, sizeof(struct dotnet_shared), error);
    if (!link)
        return false;
    struct dotnet_shared *shared = link->shared;

    process->source =
        recordings_add_source(rows->recordings, processes_get(rows->target, process->pid),
                              &shared->recording, link->clock_offset_ns, process);
    modules_read(process);
    vec_each(module, &process->modules)
        (*module)->is_new = process_is_starting(process);
    return true;
}

void modules_disconnect(struct managed_rows *rows, struct managed_process *process)
{
    if (process->source)
        recordings_retire(rows->recordings, process->source);
    process->source = NULL;
    agent_link_close(process->rewriter.link);
    rewriter_finish(&process->rewriter);
    process->rewriter.link = NULL;
    vec_each(module, &process->modules) {
        table_finish(&(*module)->probed);
        free(*module);
    }
    vec_finish(&process->modules);
    table_finish(&process->modules_by_id);
    emitted_inlinees_finish(&process->emitted_inlinees);
}

/* The id of a collectible module may come again for another. */
static void add(struct managed_process *process, uint32_t index, struct dotnet_module told,
                struct loaded_assembly *file)
{
    const struct managed_module *known = table_get(&process->modules_by_id, told.id);
    if (!file || (known && !known->is_collectible))
        return;
    struct managed_module *module = xcalloc(1, sizeof *module);
    *module = (struct managed_module){told.id, index, told.flags & DOTNET_MODULE_COLLECTIBLE,
                                      .is_new = true, .file = file};
    file->is_collectible |= module->is_collectible;
    /* Whatever uses DynamicMethod or AssemblyBuilder loads one of these. */
    process->has_fixed_code |=
        module->is_collectible || (file->name && text_glob("System.Reflection.Emit*", file->name));
    vec_push(&process->modules, module);
    table_put(&process->modules_by_id, told.id, module);
}

bool modules_read(struct managed_process *process)
{
    struct dotnet_shared *shared = process->rewriter.link->shared;
    RECORDED_STORE(shared->hold_ms, process_is_starting(process) ? HOLD_AT_START_MS : HOLD_MS);
    uint32_t first = process->modules_seen;
    uint32_t end = recorded_last(&shared->module_count, DOTNET_MODULES + 1);
    if (end <= first)
        return false;
    uint64_t *addresses = xcalloc(end - first, sizeof *addresses);
    struct loaded_assembly **files = xcalloc(end - first, sizeof(struct loaded_assembly *));
    for (uint32_t i = first; i < end; i++)
        addresses[i - first] = shared->modules[i].address;
    loaded_find(&process->files, addresses, end - first, files);
    for (uint32_t i = first; i < end; i++)
        add(process, i, shared->modules[i], files[i - first]);
    process->modules_seen = end;
    free(addresses);
    free(files);
    return true;
}

void modules_release(struct managed_process *process)
{
    struct agent_reply reply;
    agent_link_request(
        process->rewriter.link, DOTNET_RELEASE_LOADS,
        (struct bytes){(const void *)&process->modules_seen, sizeof process->modules_seen}, &reply,
        NULL);
}
