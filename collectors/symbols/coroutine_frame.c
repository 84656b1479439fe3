/* Reads from DWARF where a coroutine's object keeps its state, and when its body starts. */
#include "collectors/symbols/coroutines.h"
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/entries.h"
#include "collectors/symbols/image_private.h"

#include "base/text.h"
#include "collectors/arch/machine.h"

#include <dwarf.h>
#include <errno.h>

enum {
    MOST_CHILDREN = 4096, /* of one entry; its siblings may form a circle */
    MOST_NESTING = 4,
    MOST_AWAITS = 256,
    MOST_VARIANTS = 2048, /* of an object and of those inside it */
    LARGEST_OBJECT = 1 << 30,
};

#define NO_STATE "its debug information does not say where its state is kept"

#define each_child(child, parent)                                                     \
    for (int left = dwarf_child(parent, &(child)) == 0 ? MOST_CHILDREN : 0; left > 0; \
         left = dwarf_siblingof(&(child), &(child)) == 0 ? left - 1 : 0)

static bool follow(Dwarf_Die *entry, unsigned attribute, Dwarf_Die *target)
{
    *target = entry_reference(*entry, attribute);
    return target->addr;
}

/* Without its typedefs and qualifiers. */
static bool bare_type_of(Dwarf_Die *entry, Dwarf_Die *type)
{
    *type = entry_type(*entry);
    return type->addr && dwarf_peel_type(type, type) == 0;
}

static bool is_named(Dwarf_Die *entry, const char *glob)
{
    return text_glob(glob, entry_name(*entry));
}

static bool find_child(Dwarf_Die *parent, int tag, const char *glob, Dwarf_Die *found)
{
    Dwarf_Die child;
    each_child(child, parent)
    {
        if (dwarf_tag(&child) == tag && (!glob || is_named(&child, glob))) {
            *found = child;
            return true;
        }
    }
    return false;
}

static bool read_state(Dwarf_Die *member, struct coroutine_frame *frame)
{
    Dwarf_Die type;
    uint64_t offset = 0;
    if (!entry_number(*member, DW_AT_data_member_location, &offset) || offset >= LARGEST_OBJECT ||
        !bare_type_of(member, &type))
        return false;
    frame->state_offset = (uint32_t)offset;
    frame->state_bytes = dwarf_bytesize(&type) >= 2 ? 2 : 1;
    return true;
}

/* GCC passes the object as `frame_ptr`, and clang describes it as a variable. */
static bool find_cxx_object(Dwarf_Die *function, Dwarf_Die *object)
{
    Dwarf_Die entry;
    if (find_child(function, DW_TAG_variable, "__coro_frame", &entry))
        return bare_type_of(&entry, object);
    return find_child(function, DW_TAG_formal_parameter, "frame_ptr", &entry) &&
           bare_type_of(&entry, object) && bare_type_of(object, object);
}

/* What `initial_suspend` returns. The promise may inherit that function. */
static bool find_initial_awaiter(Dwarf_Die *function, Dwarf_Die *object, Dwarf_Die *awaiter)
{
    Dwarf_Die entry;
    if (find_child(object, DW_TAG_member, "Is_1_1", &entry) ||
        find_child(object, DW_TAG_member, "_Coro_initial_awaiter", &entry))
        return bare_type_of(&entry, awaiter);
    Dwarf_Die promise;
    /* In a newer clang's object, the promise has a made-up type. */
    bool has_base = find_child(function, DW_TAG_variable, "__promise", &entry) ||
                    find_child(object, DW_TAG_member, "*_promise", &entry);
    for (int depth = 0; has_base && depth < MOST_NESTING && bare_type_of(&entry, &promise);
         depth++) {
        if (find_child(&promise, DW_TAG_subprogram, "initial_suspend", &entry))
            return bare_type_of(&entry, awaiter);
        has_base = find_child(&promise, DW_TAG_inheritance, NULL, &entry);
    }
    return false;
}

static bool read_cxx(Dwarf_Die *function, struct coroutine_frame *frame)
{
    Dwarf_Die object, scope = *function, member, awaiter;
    if (!find_cxx_object(&scope, &object) &&
        !(follow(function, DW_AT_abstract_origin, &scope) && find_cxx_object(&scope, &object)))
        return false;
    frame->parameters = object;
    if (find_initial_awaiter(&scope, &object, &awaiter)) {
        frame->is_lazy = is_named(&awaiter, "suspend_always");
        frame->is_eager = is_named(&awaiter, "suspend_never");
    }
    return (find_child(&object, DW_TAG_member, "_Coro_resume_index", &member) ||
            find_child(&object, DW_TAG_member, "__coro_index", &member)) &&
           read_state(&member, frame);
}

/* The object has a variant for its start, and one for each place of suspension. */
static void read_variants(struct image *image, Dwarf_Die *variants, struct coroutine_frame *frame)
{
    int lines[MOST_AWAITS] = {0};
    Dwarf_Die variant, member;
    each_child(variant, variants)
    {
        uint64_t state = 0;
        if (!entry_number(variant, DW_AT_discr_value, &state) || state >= MOST_AWAITS ||
            !find_child(&variant, DW_TAG_member, NULL, &member))
            continue;
        if (state == 0)
            bare_type_of(&member, &frame->parameters);
        dwarf_decl_line(&member, &lines[state]);
        frame->await_line_count = MAX(frame->await_line_count, state + 1);
    }
    frame->await_lines = arena_copy(image->arena, lines, frame->await_line_count, sizeof *lines);
}

/* The object comes first, unless a pointer to the result does. */
static bool find_rust_argument(struct image *image, Dwarf_Die *parameter, uint64_t resume,
                               struct coroutine_frame *frame)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_getlocation_addr(dwarf_attr(parameter, DW_AT_location, &location), resume,
                               &operations, &count, 1) != 1 ||
        count != 1)
        return false;
    /* Code that is not optimised begins by saving each of its arguments. */
    if (operations->atom == DW_OP_fbreg) {
        frame->argument = code_starts_by_reading(image, image_symbol_at(image, resume), 2);
        return true;
    }
    frame->argument = operations->atom == DW_OP_reg0 + MACHINE_SECOND_ARGUMENT;
    return frame->argument || operations->atom == DW_OP_reg0 + MACHINE_FIRST_ARGUMENT;
}

/* The first parameter is a Pin of a pointer to the object. */
static bool read_rust(struct image *image, Dwarf_Die *function, Dwarf_Die *parameter,
                      struct coroutine_frame *frame)
{
    Dwarf_Die object, variants, member;
    frame->is_block = is_named(function, "{async_block*");
    frame->is_lazy = true;
    if (!find_child(function, DW_TAG_formal_parameter, NULL, parameter) ||
        !bare_type_of(parameter, &object) || !find_child(&object, DW_TAG_member, NULL, &member) ||
        !bare_type_of(&member, &object) || !bare_type_of(&object, &object) ||
        !find_child(&object, DW_TAG_variant_part, NULL, &variants) ||
        !follow(&variants, DW_AT_discr, &member) || !is_named(&member, "__state"))
        return false;
    frame->object = object;
    read_variants(image, &variants, frame);
    return read_state(&member, frame);
}

static bool awaits(Dwarf_Die outer, Dwarf_Die inner, uint64_t offset, int *budget)
{
    Dwarf_Die variants, variant, member, type;
    if (outer.addr == inner.addr)
        return offset == 0;
    if (!is_named(&outer, "{async_*") || !find_child(&outer, DW_TAG_variant_part, NULL, &variants))
        return false;
    each_child(variant, &variants)
    {
        uint64_t start = 0;
        if (--*budget <= 0)
            return false;
        if (find_child(&variant, DW_TAG_member, NULL, &member) && bare_type_of(&member, &type) &&
            find_child(&type, DW_TAG_member, "__awaitee", &member) &&
            entry_number(member, DW_AT_data_member_location, &start) && start <= offset &&
            bare_type_of(&member, &type) && awaits(type, inner, offset - start, budget))
            return true;
    }
    return false;
}

bool coroutine_frame_awaits(const struct coroutine_frame *outer,
                            const struct coroutine_frame *inner, uint64_t offset)
{
    int budget = MOST_VARIANTS;
    return outer->object.addr && awaits(outer->object, inner->object, offset, &budget);
}

bool entry_is_async_body(Dwarf_Die entry)
{
    return is_named(&entry, "{async_fn*") || is_named(&entry, "{async_block*");
}

bool coroutine_read_frame(struct image *image, struct coroutine *coroutine, struct error *error)
{
    Dwarf_Die unit, function, parameter;
    struct coroutine_frame *frame = &coroutine->frame;
    if (!debug_function_at(image, coroutine->resume, &unit, &function, error))
        return false;
    if (coroutine->compiler != COROUTINE_RUSTC)
        return read_cxx(&function, frame) || error_fail(error, NO_STATE);
    if (!is_named(&function, "{async_*"))
        return error_system(error, ENOENT, "it is an ordinary closure");
    return (read_rust(image, &function, &parameter, frame) &&
            find_rust_argument(image, &parameter, coroutine->resume, frame)) ||
           error_fail(error, NO_STATE);
}

bool coroutine_read_inlined_frame(struct image *image, Dwarf_Die copy,
                                  struct coroutine_frame *frame, struct error *error)
{
    Dwarf_Die function, parameter;
    return (follow(&copy, DW_AT_abstract_origin, &function) &&
            read_rust(image, &function, &parameter, frame) && frame->state_bytes == 1) ||
           error_fail(error, NO_STATE);
}
