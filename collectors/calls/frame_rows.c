#include "collectors/calls/frame_rows.h"

#include "collectors/arch/scan.h"
#include "collectors/calls/stack_checker.h"

#include <string.h>

/* The row of the function that a `.cold` part belongs to. */
static struct live_row *row_of_fragment(struct live_rows *live_rows, const struct space *space,
                                        const struct raw_frame *frame, bool innermost,
                                        struct instance fragment)
{
    const struct symbol *symbol = image_symbol_at(fragment.image, fragment.address);
    if (!symbol || !(symbol->flags & SYMBOL_FRAGMENT))
        return NULL;
    const char *name =
        unwinder_describe(live_rows->target->unwinder, space, frame->pc, !innermost)->function;
    vec_each(row, &live_rows->all)
        vec_each(instance, &(*row)->instances)
            if (name && instance->image == fragment.image && strcmp((*row)->name, name) == 0)
                return *row;
    return NULL;
}

/* The row that a frame's caller has called. After a tail jump nothing else shows it. */
static struct live_row *row_called(const struct live_rows *live_rows, const struct space *space,
                                   uint64_t return_address)
{
    const struct module *module = space_module_at(space, return_address - 1);
    uint64_t callee = module ? scan_direct_callee(module->image, return_address - module->bias) : 0;
    return callee ? live_rows_at(live_rows, module->image, callee) : NULL;
}

struct frame_rows rows_of_frame(struct live_rows *live_rows, const struct space *space,
                                const struct raw_frame *frames, size_t count, size_t index)
{
    const struct raw_frame *frame = &frames[index];
    struct live_row *running = NULL;
    struct instance function;
    if (frame_function(space, frame, index == 0, &function)) {
        running = live_rows_at(live_rows, function.image, function.address);
        if (!running)
            running = row_of_fragment(live_rows, space, frame, index == 0, function);
    }
    struct live_row *called = index + 1 < count ? row_called(live_rows, space, frame[1].pc) : NULL;
    /* A row that bears the same name is a clone or a part, which the same call passes. */
    if (called && running && strcmp(called->name, running->name) == 0)
        running = NULL;
    return (struct frame_rows){called, running};
}
