#include "collectors/overhead/cover.h"

#include "collectors/arch/scan.h"
#include "collectors/maps/lookups.h"
#include "collectors/target/processes.h"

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
    struct target *target;
    struct maps *maps;
    struct live_rows *live_rows;
    struct uprobes *uprobes;
    struct escapes *escapes;

    struct table done; /* row and return address in the process */
    VEC(struct pending) pending;
    struct table directly_covered; /* the ids of rows whose direct callers all have probes */
};

struct cover *cover_create(struct uprobes *uprobes, struct escapes *escapes)
{
    struct cover *cover = xcalloc(1, sizeof *cover);
    *cover = (struct cover){
        .live_rows = uprobes->live_rows,
        .target = uprobes->live_rows->target,
        .maps = uprobes->live_rows->maps,
        .uprobes = uprobes,
        .escapes = escapes,
    };
    return cover;
}

void cover_destroy(struct cover *cover)
{
    if (!cover)
        return;
    table_finish(&cover->done);
    vec_finish(&cover->pending);
    table_finish(&cover->directly_covered);
    free(cover);
}

static bool add_use(struct cover *cover, struct live_row *row, struct uprobe *uprobe,
                    const struct site *site, uint64_t return_address)
{
    struct pd_action action = {
        .frame_offset = site->frame_offset,
        .past_return = (int32_t)(site->address - return_address),
        .kind = PD_ACTION_RETURNED,
        .condition = site->condition,
        .flags = PD_NO_RESULT | (row->on_fiber ? PD_FIBER : 0),
    };
    return uprobe_serve(cover->uprobes, uprobe, &action, row, USE_CALLER_EXIT);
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

static bool cover_in(struct cover *cover, struct live_row *row, const struct space *space,
                     const struct module *module, uint64_t return_address)
{
    uint64_t key = hash_number(row->id, return_address);
    if (table_get(&cover->done, key))
        return true;
    uint64_t in_file = return_address - module->bias;
    struct site site;
    if (row->uses.count >= MOST_USES || cover->done.count >= PD_MAX_CALLERS ||
        image_fd(module->image) < 0 ||
        !plan_caller_exit(uprobes_planner(cover->uprobes, module->image), in_file, &site))
        return false;
    if (!calls_only(module->image, in_file, row) &&
        !escapes_watch_for_callers(cover->escapes, row, space, module->image))
        return false;
    struct uprobe *uprobe =
        uprobe_get(cover->uprobes, module->image, site.address, false, site.emulated);
    if (!uprobe || uprobe->refused || !add_use(cover, row, uprobe, &site, in_file))
        return false;
    table_put(&cover->done, key, uprobe);
    vec_push(&cover->pending, (struct pending){{return_address, row->id}, uprobe});
    return true;
}

static const struct module *module_at(const struct cover *cover, pid_t pid, uint64_t address)
{
    const struct space *space = processes_space(cover->target, pid);
    bool in_vdso = space && address >= space->vdso_start && address < space->vdso_end;
    return space && !in_vdso ? space_module_at(space, address) : NULL;
}

bool cover_caller(struct cover *cover, struct live_row *row, pid_t pid, uint64_t return_address)
{
    /* A process that has gone makes no more calls. One that shares its addresses will say so. */
    if (!processes_space(cover->target, pid))
        return true;
    const struct module *module = module_at(cover, pid, return_address);
    return module &&
           cover_in(cover, row, processes_space(cover->target, pid), module, return_address);
}

int64_t cover_cost_ns(const struct cover *cover, const struct live_row *row,
                      uint64_t return_address)
{
    const struct uprobe *uprobe = table_get(&cover->done, hash_number(row->id, return_address));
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
static bool cover_everywhere(struct cover *cover, const struct image *image,
                             const struct direct_calls *calls)
{
    bool all = true;
    vec_each(process, &cover->target->processes.all) {
        const struct space *space = (*process)->space;
        for (size_t i = 0; space && i < space->module_count; i++)
            if (space->modules[i].image == image)
                vec_each(address, &calls->return_addresses)
                    all &= cover_in(cover, calls->row, space, &space->modules[i],
                                    *address + space->modules[i].bias);
    }
    return all;
}

static void cover_direct_callers_in(struct cover *cover, struct image *image,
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
        if (calls->return_addresses.count <= MOST_DIRECT_CALLERS &&
            cover_everywhere(cover, image, calls))
            table_put(&cover->directly_covered, calls->row->id, calls->row);
        else
            table_remove(&cover->directly_covered, calls->row->id);
        vec_finish(&calls->return_addresses);
    }
    table_finish_freeing(&by_target);
}

void cover_direct_callers(struct cover *cover, struct live_row *const *rows, size_t count)
{
    for (size_t i = 0; i < cover->uprobes->files.count; i++)
        cover_direct_callers_in(cover, cover->uprobes->files.items[i]->image, rows, count);
}

bool cover_has_direct_callers(const struct cover *cover, const struct live_row *row)
{
    return table_get(&cover->directly_covered, row->id) != NULL;
}

void cover_publish(struct cover *cover)
{

    vec_each(pending, &cover->pending)
        if (!pending->uprobe->refused)
            maps_cover_caller(cover->maps, &pending->key);
    cover->pending.count = 0;
}

void cover_forget(struct cover *cover)
{
    maps_uncover_all_callers(cover->maps);
    vec_each(row, &cover->live_rows->all)
        SHARED_STORE((*row)->kernel->covered_caller, 0);
    table_finish(&cover->done);
    cover->pending.count = 0;
}
