/* Finds in DWARF where the object of an inlined async body is. */
#include "collectors/arch/machine.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/snippet.h"

#include <dwarf.h>

enum {
    MOST_HINTS = 4096, /* for one copy */
};

/* The register that DW_OP_fbreg counts from, or -1. */
static int frame_base_of(struct image *image, uint64_t host)
{
    Dwarf_Die unit, function;
    Dwarf_Attribute attribute;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    struct error error = {0};
    bool is_known =
        debug_function_at(image, host, &unit, &function, &error) &&
        dwarf_getlocation(dwarf_attr(&function, DW_AT_frame_base, &attribute), &steps, &count) == 0;
    return is_known && count == 1 ? steps->atom - DW_OP_reg0 : -1;
}

/* False unless the value is a register, or a word of the stack, plus a number. */
static bool read_sum(int frame_base, const Dwarf_Op *step, size_t count, struct object_hint *hint)
{
    if (!count)
        return false;
    const Dwarf_Op *end = step + count;
    if (count == 1 && step->atom >= DW_OP_reg0 && step->atom < DW_OP_reg0 + MACHINE_PC) {
        hint->base = step->atom - DW_OP_reg0;
        return true;
    }
    hint->base = step->atom == DW_OP_fbreg ? frame_base : step->atom - DW_OP_breg0;
    hint->displacement = step->number;
    if (++step == end || step->atom == DW_OP_deref) {
        hint->is_spilled = true;
        hint->slot = hint->displacement;
        hint->displacement = 0;
    }
    if (hint->base < 0 || hint->base >= MACHINE_PC || step == end)
        return hint->base >= 0 && hint->base < MACHINE_PC;
    for (step += hint->is_spilled; step < end && step->atom == DW_OP_plus_uconst; step++)
        hint->displacement += step->number;
    return step + 1 == end && step->atom == DW_OP_stack_value;
}

void coroutine_find_object(struct image *image, const struct snippet *copy, uint32_t index,
                           struct object_hints *hints)
{
    Dwarf_Die pin;
    Dwarf_Attribute location;
    if (dwarf_child(copy->entry, &pin) != 0 || dwarf_tag(&pin) != DW_TAG_formal_parameter ||
        !dwarf_attr(&pin, DW_AT_location, &location))
        return;
    int frame_base = frame_base_of(image, copy->host);
    Dwarf_Addr base = 0;
    ptrdiff_t offset = 0;
    for (int i = 0; i < MOST_HINTS; i++) {
        struct object_hint hint = {.copy = index};
        Dwarf_Op *steps = NULL;
        size_t count = 0;
        offset =
            dwarf_getlocations(&location, offset, &base, &hint.start, &hint.end, &steps, &count);
        if (offset <= 0)
            return;
        if (read_sum(frame_base, steps, count, &hint))
            vec_push(hints, hint);
    }
}
