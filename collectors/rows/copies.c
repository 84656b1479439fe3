#include "collectors/rows/copies.h"

#include "collectors/rows/bodies.h"
#include "collectors/symbols/names.h"

struct live_copy *copy_get(struct live_rows *live_rows, struct image *image,
                           const struct snippet *snippet, uint32_t *body)
{
    /* No function starts at the complement of a pointer. */
    *body = body_get(live_rows, image, ~(uintptr_t)snippet) | PD_INLINED_BODY;
    struct live_copy *copy = table_get(&live_rows->target->copies, *body);
    if (copy)
        return copy;
    struct arena *arena = live_rows->target->arena;
    char *caller = snippet->caller ? name_for_display(snippet->caller) : NULL;
    copy = arena_new(arena, struct live_copy, 1);
    *copy = (struct live_copy){
        image, snippet,
        .caller = {
            .function = arena_strdup(arena, caller),
            .module = arena_strdup(arena, image_name(image)),
            .file = arena_strdup(arena, snippet->call_file),
            .line = snippet->call_line,
            .address = snippet->range_count ? snippet->ranges->start : snippet->host,
            .inlined = snippet->caller_is_inlined,
        }};
    free(caller);
    table_put(&live_rows->target->copies, *body, copy);
    return copy;
}

const struct live_copy *copy_of_body(const struct target *target, uint32_t body)
{
    return body & PD_INLINED_BODY ? table_get(&target->copies, body) : NULL;
}

const struct live_copy *copy_of_caller(const struct target *target, uint64_t caller)
{
    return caller >> 32 == PD_INLINED_CALLER >> 32 ? copy_of_body(target, (uint32_t)caller) : NULL;
}

bool copy_holds(const struct live_copy *copy, uint64_t address)
{
    for (size_t i = 0; i < copy->region_count; i++)
        if (address >= copy->region[i].start && address < copy->region[i].end)
            return true;
    return false;
}

const struct frame *caller_frame(const struct target *target, const struct space *space,
                                 uint64_t caller)
{
    const struct live_copy *copy = copy_of_caller(target, caller);
    if (copy || !space)
        return copy ? &copy->caller : NULL;
    struct stack frames = unwinder_describe_inlined(target->unwinder, space, caller, true);
    return frames.count ? frames.items[0]
                        : unwinder_describe(target->unwinder, space, caller, true);
}
