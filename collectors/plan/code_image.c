/* An ELF image as the planner's source of code. */
#include "base/table.h"
#include "collectors/arch/isa.h"
#include "collectors/plan/plan.h"
#include "collectors/symbols/usdt.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <unistd.h>

struct source {
    struct image *image;
    bool has_events;
    struct table events;
};

static struct image *image_of(void *context)
{
    return ((struct source *)context)->image;
}

static const uint8_t *bytes(void *context, uint64_t address, size_t *available)
{
    return image_bytes(image_of(context), address, available);
}

static bool copy(void *context, uint64_t address, uint8_t *buffer, size_t size)
{
    uint64_t offset;
    return image_file_offset(image_of(context), address, &offset) &&
           pread(image_fd(image_of(context)), buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool code_range(void *context, size_t index, uint64_t *start, uint64_t *end)
{
    return image_code_range(image_of(context), index, start, end);
}

static bool region_at(void *context, uint64_t address, struct region *region)
{
    *region = (struct region){0};
    if (!image_bounds_at(image_of(context), address, &region->start, &region->end))
        return false;
    const struct symbol *symbol = image_symbol_at(image_of(context), address);
    if (symbol && symbol->address == region->start) {
        region->flags = symbol->flags;
        region->name = symbol->names[0];
    }
    return true;
}

static bool pointer_at(void *context, uint64_t address, uint64_t *value)
{
    return image_pointer_at(image_of(context), address, value);
}

static bool constant_at(void *context, uint64_t slot, uint64_t *value)
{
    return image_constant_at(image_of(context), slot, value);
}

static const char *import_at(void *context, uint64_t slot)
{
    return image_import_at(image_of(context), slot);
}

static bool in_plt(void *context, uint64_t address)
{
    return image_in_plt(image_of(context), address);
}

static struct unwind_rule rule_of(Dwarf_Frame *frame)
{
    Dwarf_Op scratch[3], *operations;
    size_t count;
    int return_address = dwarf_frame_info(frame, NULL, NULL, NULL);
    /* This is how libdw says "undefined". */
    if (dwarf_frame_register(frame, return_address, scratch, &operations, &count) == 0 &&
        count == 0 && operations == scratch)
        return (struct unwind_rule){.base = UNWIND_OUTERMOST};
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_bregx)
        return (struct unwind_rule){.base = UNWIND_OTHER};
    return isa_unwind_rule(operations->number, (int64_t)operations->number2);
}

static struct unwind_rule unwind_at(void *context, uint64_t address)
{
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(image_eh_frame(image_of(context)), address, &frame) != 0)
        return (struct unwind_rule){.base = UNWIND_NONE};
    struct unwind_rule rule = rule_of(frame);
    free(frame);
    return rule;
}

static bool landing_pads(void *context, const struct region *region, struct landing_pads *pads)
{
    return image_landing_pads(image_of(context), region->start, region->end, pads);
}

static bool is_event(void *context, uint64_t address)
{
    struct source *source = context;
    if (!source->has_events) {
        size_t count;
        const struct usdt_site *sites = image_usdt_sites(source->image, &count);
        for (size_t i = 0; i < count; i++)
            table_put(&source->events, sites[i].address, source);
    }
    source->has_events = true;
    return table_get(&source->events, address) != NULL;
}

static void destroy(void *context)
{
    struct source *source = context;
    table_finish(&source->events);
    free(source);
}

struct planner *planner_create(struct image *image)
{
    static const struct code_operations operations = {
        .bytes = bytes,
        .copy = copy,
        .code_range = code_range,
        .region_at = region_at,
        .pointer_at = pointer_at,
        .constant_at = constant_at,
        .import_at = import_at,
        .in_plt = in_plt,
        .unwind_at = unwind_at,
        .landing_pads = landing_pads,
        .is_event = is_event,
        .destroy = destroy,
    };
    struct source *source = xcalloc(1, sizeof(*source));
    source->image = image;
    return planner_create_from((struct code){&operations, source, image_is_go(image)});
}
