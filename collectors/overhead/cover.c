#include "collectors/overhead/cover.h"

#include "collectors/arch/scan.h"
#include "collectors/attach/escapes.h"
#include "collectors/session/engine.h"

#include <bpf/bpf.h>

enum {
    /* A function with more direct callers than this is left to show which of them matter. */
    MOST_DIRECT_CALLERS = 64,
    MOST_USES = 1024,
};

struct pending {
    struct pd_caller_key key;
    const struct uprobe *uprobe;
};

struct cover {
    struct table done; /* row and return address in the process */
    VEC(struct pending) pending;
};

struct cover *cover_create(void)
{
    return xcalloc(1, sizeof(struct cover));
}

void cover_destroy(struct cover *cover)
{
    if (!cover)
        return;
    table_finish(&cover->done);
    vec_finish(&cover->pending);
    free(cover);
}

static bool add_use(struct engine *engine, struct live_row *row, struct uprobe *uprobe,
                    const struct site *site, uint64_t return_address)
{
    struct pd_action action = {
        .frame_offset = site->frame_offset,
        .past_return = (int32_t)(site->address - return_address),
        .kind = PD_ACTION_RETURNED,
        .condition = site->condition,
        .flags = PD_NO_RESULT | (row->fiber ? PD_FIBER : 0),
    };
    return uprobe_serve(engine, uprobe, &action, row, USE_CALLER_EXIT);
}

/* Whether the call before `return_address`, which is in the file, can only be one to the row. */
static bool calls_only(struct image *image, uint64_t return_address, const struct live_row *row)
{
    uint64_t callee = scan_direct_callee(image, return_address);
    uint64_t slot = scan_callee_slot(image, return_address);
    if ((callee && image_in_plt(image, callee)) || (slot && image_import_at(image, slot)))
        return true;
    if (slot && !image_constant_at(image, slot, &callee))
        return false;
    vec_each(instance, &row->instances)
        if (instance->image == image && instance->address == callee)
            return true;
    return false;
}

static bool cover_in(struct engine *engine, struct live_row *row, const struct space *space,
                     const struct module *module, uint64_t return_address)
{
    uint64_t key = hash_number(row->id, return_address);
    if (table_get(&engine->cover->done, key))
        return true;
    uint64_t in_file = return_address - module->bias;
    struct site site;
    if (row->uses.count >= MOST_USES || engine->cover->done.count >= PD_MAX_CALLERS ||
        image_fd(module->image) < 0 ||
        !plan_caller_exit(uprobes_planner(&engine->uprobes, module->image), in_file, &site))
        return false;
    if (!calls_only(module->image, in_file, row) &&
        !escapes_watch_for_callers(engine, row, space, module->image))
        return false;
    struct uprobe *uprobe = uprobe_get(engine, module->image, site.address, false, site.emulated);
    if (!uprobe || uprobe->refused || !add_use(engine, row, uprobe, &site, in_file))
        return false;
    table_put(&engine->cover->done, key, uprobe);
    vec_push(&engine->cover->pending, (struct pending){{return_address, row->id}, uprobe});
    return true;
}

static const struct module *module_at(const struct engine *engine, pid_t pid, uint64_t address)
{
    const struct space *space = processes_space(engine, pid);
    bool in_vdso = space && address >= space->vdso_start && address < space->vdso_end;
    return space && !in_vdso ? space_module_at(space, address) : NULL;
}

bool cover_caller(struct engine *engine, struct live_row *row, pid_t pid, uint64_t return_address)
{
    /* A process that has gone makes no more calls. One that shares its addresses will say so. */
    if (!processes_space(engine, pid))
        return true;
    const struct module *module = module_at(engine, pid, return_address);
    return module && cover_in(engine, row, processes_space(engine, pid), module, return_address);
}

int64_t cover_cost_ns(const struct engine *engine, const struct live_row *row,
                      uint64_t return_address)
{
    const struct uprobe *uprobe =
        table_get(&engine->cover->done, hash_number(row->id, return_address));
    return uprobe ? uprobe->kernel->cost_ns : 0;
}

struct direct_calls {
    struct live_row *row;
    VEC(uint64_t) return_addresses;
};

static void on_direct_call(void *context, uint64_t target, uint64_t return_address)
{
    struct direct_calls *calls = table_get(context, target);
    if (calls && calls->return_addresses.count <= MOST_DIRECT_CALLERS)
        vec_push(&calls->return_addresses, return_address);
}

/* Returns whether all of them are covered. */
static bool cover_everywhere(struct engine *engine, const struct image *image,
                             const struct direct_calls *calls)
{
    bool all = true;
    vec_each(process, &engine->processes.all) {
        const struct space *space = (*process)->space;
        for (size_t i = 0; space && i < space->module_count; i++)
            if (space->modules[i].image == image)
                vec_each(address, &calls->return_addresses)
                    all &= cover_in(engine, calls->row, space, &space->modules[i],
                                    *address + space->modules[i].bias);
    }
    return all;
}

static void cover_direct_callers_in(struct engine *engine, struct image *image,
                                    struct live_row *const *rows, size_t count)
{
    struct table by_target = {0};
    for (size_t i = 0; i < count; i++) {
        vec_each(instance, &rows[i]->instances) {
            if (instance->image != image || rows[i]->keeps_planned_exits)
                continue;
            struct direct_calls *calls = xcalloc(1, sizeof *calls);
            calls->row = rows[i];
            table_put(&by_target, instance->address, calls);
        }
    }
    if (by_target.count)
        scan_each_direct_call(image, on_direct_call, &by_target);
    table_each(entry, &by_target) {
        struct direct_calls *calls = entry->value;
        calls->row->direct_callers_covered = calls->return_addresses.count <= MOST_DIRECT_CALLERS &&
                                             cover_everywhere(engine, image, calls);
        vec_finish(&calls->return_addresses);
    }
    table_finish_freeing(&by_target);
}

void cover_direct_callers(struct engine *engine, struct live_row *const *rows, size_t count)
{
    for (size_t i = 0; i < engine->uprobes.files.count; i++)
        cover_direct_callers_in(engine, engine->uprobes.files.items[i]->image, rows, count);
}

void cover_publish(struct engine *engine)
{
    uint32_t yes = 1;
    vec_each(pending, &engine->cover->pending)
        if (!pending->uprobe->refused)
            bpf_map_update_elem(engine->maps->covered_fd, &pending->key, &yes, BPF_ANY);
    engine->cover->pending.count = 0;
}

static void uncover(void *context, const void *key, const void *value)
{
    (void)value;
    bpf_map_delete_elem(((struct maps *)context)->covered_fd, key);
}

void cover_forget(struct engine *engine)
{
    maps_each_entry(engine->maps->covered_fd, sizeof(struct pd_caller_key), sizeof(uint32_t),
                    uncover, engine->maps);
    vec_each(row, &engine->live_rows.all)
        SHARED_STORE((*row)->kernel->covered_caller, 0);
    table_finish(&engine->cover->done);
    engine->cover->pending.count = 0;
}
