#include "collectors/managed/old_loops.h"

#include "collectors/assembly/loop_inlinees.h"
#include "collectors/managed/state.h"

/* A frame's module is the name of its assembly, mostly with ".dll". */
static const struct assembly *assembly_of(struct managed_process *process, const char *module)
{
    vec_each(each, &process->modules) {
        struct loaded_assembly *file = (*each)->file;
        const char *name = file->name ? file->name : "";
        const struct assembly *assembly =
            strncmp(module, name, strlen(name)) == 0 ? loaded_read(&process->files, file) : NULL;
        name = assembly && !file->name ? assembly->name : name;
        const char *rest = module + strnlen(module, strlen(name));
        if (assembly && strncmp(module, name, strlen(name)) == 0 &&
            (!*rest || strcmp(rest, ".dll") == 0))
            return assembly;
    }
    return NULL;
}

static bool is_framework(const struct assembly *assembly)
{
    return assembly_name_is_framework(assembly->name);
}

static bool probes_framework(const struct managed_process *process)
{
    vec_each(module, &process->modules)
        if ((*module)->probed.count && is_framework((*module)->file->assembly))
            return true;
    return false;
}

static void note_row(const struct sources *sources, struct agent_row *row, const char *loop)
{
    struct target *target = sources->target;
    row->old_loop_note = arena_printf(
        target->arena,
        NOTE_MAY_BE_LOW
        ": %.300s was already running as its probe went in, and may have "
        "it inlined into a loop. Those calls are not seen until that method is called anew",
        loop);
    if (row->live.hidden)
        journal_note(&target->journal, "%.300s is a point of a span, and %s", row->live.name,
                     row->old_loop_note);
}

void old_loops_note(const struct sources *sources, void *owner, const struct frame *frame,
                    uint32_t token, int64_t found_ns)
{
    struct managed_process *process = owner;
    const struct assembly *assembly = frame->module ? assembly_of(process, frame->module) : NULL;
    bool enters_framework = probes_framework(process);
    if (!assembly || (is_framework(assembly) && !enters_framework))
        return;
    struct loop_inlinees inlinees;
    loop_inlinees_find(&inlinees, &process->files, assembly, token, enters_framework);
    /* The framework always has loops running that call delegates, so they would flag every row. */
    bool may_be_any = inlinees.may_be_any && !is_framework(assembly);
    vec_each(module, &process->modules) {
        table_each(entry, &(*module)->probed) {
            struct agent_row *row = entry->value;
            if (!row->may_be_inlined || row->old_loop_note || row->live.since_ns < found_ns)
                continue;
            struct method method = method_at((*module)->file->assembly, (uint32_t)entry->key);
            if (may_be_any || loop_inlinees_have(&inlinees, &method))
                note_row(sources, row, frame->function);
        }
    }
    loop_inlinees_finish(&inlinees);
}
