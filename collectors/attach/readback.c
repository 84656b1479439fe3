#include "collectors/attach/readback.h"

#include "collectors/arch/scan.h"
#include "collectors/attach/overlay.h"
#include "collectors/attach/probes.h"
#include "collectors/attach/uprobes.h"
#include "collectors/proc/memory_map.h"
#include "collectors/proc/task.h"

static const char moved[] =
    "calls are not counted: the program has moved this code out of its file, as is done to get "
    "huge pages, and the kernel can only probe code that is mapped from its file";
static const char copied_up[] =
    "calls are not counted: overlayfs has copied the file up since the process mapped it, and the "
    "lower layer's file, which the process still runs, is out of reach; restart the process";
static const char writable[] =
    "calls are not counted: the process has mapped this code writable or shared, and the kernel "
    "sets no breakpoint in such memory";
static const char absent[] = "calls are not counted: the kernel accepted the probe, but its "
                             "breakpoint is not in the process's memory";

struct check {
    const struct process *process;
    struct table live_pages;
    VEC(struct mapping) mappings; /* of code; read when a breakpoint is first missed */
    bool has_mappings;
};

static void keep_if_code(void *context, const struct mapping *mapping)
{
    struct check *check = context;
    struct mapping kept = *mapping;
    kept.path = NULL;
    if (mapping->executable)
        vec_push(&check->mappings, kept);
}

static const struct mapping *mapping_at(struct check *check, uint64_t address)
{
    if (!check->has_mappings)
        memory_map_each(check->process->anchor_tid, keep_if_code, check);
    check->has_mappings = true;
    vec_each(mapping, &check->mappings)
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    return NULL;
}

/* From Linux 6.18 on, the kernel turns a probed no-op into a call instead of a breakpoint. */
static bool is_probe_byte(const struct uprobe *uprobe, uint8_t byte)
{
    if (byte == MACHINE_BREAKPOINT)
        return true;
    struct bytes code = {0};
    code.data = image_bytes(uprobe->file->image, uprobe->address, &code.size);
    return code.data && byte != code.data[0] && scan_is_nop(code);
}

/* NULL if the probe is in, or if that code is no longer there to run. */
static const char *find_cause(struct check *check, const struct module *module,
                              const struct uprobe *uprobe)
{
    uint64_t address = uprobe->address + module->bias;
    uint64_t page = address / MACHINE_PAGE;
    uint8_t byte = 0;
    /* A page is the file's as a whole, so one breakpoint speaks for the others on it. */
    if (table_get(&check->live_pages, page) ||
        !task_memory_read(check->process->anchor_tid, address, &byte, 1))
        return NULL;
    if (is_probe_byte(uprobe, byte)) {
        table_put(&check->live_pages, page, check);
        return NULL;
    }
    const struct mapping *mapping = mapping_at(check, address);
    if (!mapping)
        return NULL;
    if (mapping->inode != module->inode)
        return !mapping->inode || mapping->deleted ? moved : NULL;
    if (mapping->writable || mapping->shared)
        return writable;
    return image_is_on_overlay(module->image) ? copied_up : absent;
}

bool readback_check(const struct process *process, struct table *missing)
{
    struct check check = {.process = process};
    bool changed = false;
    vec_each(placed, &process->attachment->links) {
        const struct module *module =
            space_module_of(process->space, placed->uprobes.items[0]->file->image);
        vec_each(each, &placed->uprobes) {
            const struct uprobe *uprobe = *each;
            const char *cause =
                module && !uprobe->refused ? find_cause(&check, module, uprobe) : NULL;
            changed |= cause != table_get(missing, uprobe->id);
            if (cause)
                table_put(missing, uprobe->id, (void *)cause);
            else
                table_remove(missing, uprobe->id);
        }
    }
    table_finish(&check.live_pages);
    vec_finish(&check.mappings);
    return changed;
}
