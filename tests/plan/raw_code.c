#include "tests/plan/raw_code.h"

#include <string.h>

static const uint8_t *bytes(void *context, uint64_t address, size_t *available)
{
    const struct raw_code *raw = context;
    uint64_t offset = address - raw->address;
    *available = offset < raw->size ? raw->size - offset : 0;
    return *available ? raw->bytes + offset : NULL;
}

static bool copy(void *context, uint64_t address, uint8_t *buffer, size_t size)
{
    size_t available;
    const uint8_t *source = bytes(context, address, &available);
    return source && size <= available && memcpy(buffer, source, size);
}

static bool code_range(void *context, size_t index, uint64_t *start, uint64_t *end)
{
    const struct raw_code *raw = context;
    *start = raw->address;
    *end = raw->address + raw->size;
    return index == 0;
}

static const struct raw_region *find(const struct raw_code *raw, uint64_t address)
{
    for (size_t i = 0; i < RAW_MAX_REGIONS; i++)
        if (address >= raw->regions[i].region.start && address < raw->regions[i].region.end)
            return &raw->regions[i];
    return NULL;
}

static bool region_at(void *context, uint64_t address, struct region *region)
{
    const struct raw_region *found = find(context, address);
    if (found)
        *region = found->region;
    return found != NULL;
}

static bool pointer_at(void *context, uint64_t address, uint64_t *value)
{
    return copy(context, address, (uint8_t *)value, sizeof(*value));
}

static bool constant_at(void *context, uint64_t slot, uint64_t *value)
{
    (void)context, (void)slot, (void)value;
    return false;
}

static const char *import_at(void *context, uint64_t slot)
{
    (void)context, (void)slot;
    return NULL;
}

static bool never(void *context, uint64_t address)
{
    (void)context, (void)address;
    return false;
}

static struct unwind_rule unwind_at(void *context, uint64_t address)
{
    const struct raw_region *found = find(context, address);
    if (!found)
        return (struct unwind_rule){.base = UNWIND_NONE};
    return address == found->region.start ? found->first_rule : found->later_rule;
}

static bool landing_pads(void *context, const struct region *region, struct landing_pads *pads)
{
    const struct raw_region *found = find(context, region->start);
    if (found && found->landing_pad)
        vec_push(pads, (struct landing_pad){found->landing_pad, region->start, region->end});
    return true;
}

struct planner *raw_code_planner(struct raw_code *raw)
{
    static const struct code_operations operations = {
        .bytes = bytes,
        .copy = copy,
        .code_range = code_range,
        .region_at = region_at,
        .pointer_at = pointer_at,
        .constant_at = constant_at,
        .import_at = import_at,
        .in_plt = never,
        .unwind_at = unwind_at,
        .landing_pads = landing_pads,
        .is_event = never,
    };
    bool is_go = raw->regions[0].region.flags & (SYMBOL_GO | SYMBOL_GO_ASSEMBLY);
    return planner_create_from((struct code){&operations, raw, is_go});
}
