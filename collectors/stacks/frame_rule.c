#include "collectors/stacks/frame_rule.h"

#include "base/memory.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

static const struct frame_place linked_frame[] = {
    {.number = MACHINE_PC, .offset = -MACHINE_WORD},
    {.number = MACHINE_FRAME_POINTER, .offset = -2 * MACHINE_WORD},
};

static const struct frame_rule guesses[] = {
    [FRAME_ABSENT] = {.guessed = true,
                      .cfa = {.number = MACHINE_STACK_POINTER, .offset = MACHINE_WORD},
                      .saved_count = 1,
                      .saved = linked_frame},
    [FRAME_PUSHED] = {.guessed = true,
                      .cfa = {.number = MACHINE_STACK_POINTER, .offset = 2 * MACHINE_WORD},
                      .saved_count = 2,
                      .saved = linked_frame},
    [FRAME_LINKED] = {.guessed = true,
                      .cfa = {.number = MACHINE_FRAME_POINTER, .offset = 2 * MACHINE_WORD},
                      .saved_count = 2,
                      .saved = linked_frame},
};

static const struct frame_rule outermost = {.kind = RULE_OUTERMOST};
static const struct frame_rule thread_start = {.kind = RULE_OUTERMOST, .starts_thread = true};
static const struct frame_rule dead_end = {.kind = RULE_DEAD_END};
static const struct frame_rule bad_return = {.kind = RULE_BAD_RETURN};

const struct frame_rule *frame_rule_frame_pointer(void)
{
    return &guesses[FRAME_LINKED];
}

static bool fits_offset(Dwarf_Word number)
{
    return (int64_t)number == (int32_t)number;
}

static struct expression keep_expression(struct arena *arena, const Dwarf_Op *ops, size_t count)
{
    /* One too many is enough to have it refused. */
    count = MIN(count, EXPRESSION_MAX_OPERATIONS + 1);
    return (struct expression){arena_copy(arena, ops, count, sizeof(*ops)), count};
}

static struct frame_place cfa_place(struct arena *arena, const Dwarf_Op *ops, size_t count)
{
    if (count == 1 && ops->atom == DW_OP_bregx && ops->number < MACHINE_REGISTERS &&
        fits_offset(ops->number2))
        return (struct frame_place){.number = (uint8_t)ops->number,
                                    .offset = (int32_t)ops->number2};
    return (struct frame_place){.expression = keep_expression(arena, ops, count)};
}

static struct frame_place saved_place(struct arena *arena, int number, const Dwarf_Op *ops,
                                      size_t count)
{
    struct frame_place place = {.number = (uint8_t)number, .is_value = ops->atom == DW_OP_regx};
    if (count > 1 && ops[count - 1].atom == DW_OP_stack_value) {
        place.is_value = true;
        count--;
    }
    bool from_cfa = ops->atom == DW_OP_call_frame_cfa;
    if (from_cfa && count == 2 && ops[1].atom == DW_OP_plus_uconst && fits_offset(ops[1].number))
        place.offset = (int32_t)ops[1].number;
    else if (!from_cfa || count > 1)
        place.expression = keep_expression(arena, ops, count);
    return place;
}

static const struct frame_rule *rule_from_row(struct arena *arena, Dwarf_Frame *row)
{
    bool is_signal = false;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_info(row, NULL, NULL, &is_signal) != MACHINE_PC ||
        dwarf_frame_cfa(row, &ops, &count) != 0 || count == 0)
        return &dead_end;
    struct frame_rule rule = {.kind = is_signal ? RULE_SIGNAL : RULE_CALL,
                              .cfa = cfa_place(arena, ops, count)};

    struct frame_place saved[MACHINE_REGISTERS];
    for (int number = MACHINE_PC; number >= 0; number--) {
        Dwarf_Op room[3];
        if (dwarf_frame_register(row, number, room, &ops, &count) != 0)
            return &dead_end;
        if (count > 0)
            saved[rule.saved_count++] = saved_place(arena, number, ops, count);
        else if (number == MACHINE_PC)
            return ops ? &outermost : &dead_end;
    }
    rule.saved = arena_copy(arena, saved, rule.saved_count, sizeof(*saved));
    return arena_copy(arena, &rule, 1, sizeof(rule));
}

static const struct frame_rule *rule_from_table(struct arena *arena, Dwarf_CFI *table,
                                                uint64_t address)
{
    Dwarf_Frame *row;
    if (!table || dwarf_cfi_addrframe(table, address, &row) != 0)
        return NULL;
    const struct frame_rule *rule = rule_from_row(arena, row);
    free(row);
    return rule;
}

/* The kernel's layout, since the trampolines of Go and musl have no unwind table. */
static const struct frame_rule *signal_rule(struct arena *arena)
{
    struct frame_place *saved = arena_new(arena, struct frame_place, MACHINE_REGISTERS);
    for (unsigned i = 0; i < MACHINE_REGISTERS; i++)
        saved[i] = (struct frame_place){.number = (uint8_t)i, .offset = machine_signal_offset(i)};
    struct frame_rule rule = {.kind = RULE_SIGNAL,
                              .cfa = {.number = MACHINE_STACK_POINTER},
                              .saved_count = MACHINE_REGISTERS,
                              .saved = saved};
    return arena_copy(arena, &rule, 1, sizeof(rule));
}

/* The functions of Go's runtime that begin a stack, or move to another one. */
static const struct frame_rule *go_stack_end(const struct symbol *symbol)
{
    static const struct {
        const char *name;
        const struct frame_rule *rule;
    } ends[] = {
        {"runtime.goexit", &outermost},    {"runtime.mstart", &outermost},
        {"runtime.rt0_go", &outermost},    {"runtime.mcall", &dead_end},
        {"runtime.morestack", &dead_end},  {"runtime.systemstack", &dead_end},
        {"runtime.asmcgocall", &dead_end}, {"runtime.cgocallback", &dead_end},
        {"runtime.nanotime1", &dead_end},  {"runtime.walltime", &dead_end},
    };
    for (size_t i = 0; symbol && symbol->name_count > 0 && i < COUNT_OF(ends); i++) {
        size_t length = strlen(ends[i].name);
        const char *name = symbol->names[0];
        if (strncmp(name, ends[i].name, length) == 0 &&
            (name[length] == '\0' || strcmp(name + length, ".abi0") == 0))
            return ends[i].rule;
    }
    return NULL;
}

/* Go's own table of frame sizes survives stripping. */
static const struct frame_rule *go_rule(struct arena *arena, struct image *image, uint64_t address)
{
    uint32_t frame_bytes;
    if (!image_is_go(image) || !image_go_frame_size(image, address, &frame_bytes) ||
        frame_bytes > INT32_MAX - MACHINE_WORD)
        return NULL;
    const struct frame_rule *end = go_stack_end(image_symbol_at(image, address));
    if (end)
        return end;
    struct frame_rule rule = {
        .cfa = {.number = MACHINE_STACK_POINTER, .offset = (int32_t)frame_bytes + MACHINE_WORD},
        .saved_count = 1,
        .saved = linked_frame,
    };
    return arena_copy(arena, &rule, 1, sizeof(rule));
}

static bool code_before(struct image *image, uint64_t address,
                        bool (*matches)(const uint8_t *end, size_t size))
{
    /* Near the start of a segment there are fewer bytes to look back at. */
    for (size_t size = 64; size >= 2; size /= 2) {
        size_t available;
        const uint8_t *code = image_bytes(image, address - size, &available);
        if (code && available >= size)
            return matches(code + size, size);
    }
    return false;
}

static bool starts_function(struct image *image, uint64_t address)
{
    uint64_t start;
    uint64_t end;
    return image_bounds_at(image, address, &start, &end) && start == address;
}

const struct frame_rule *frame_rule_find(struct arena *arena, struct image *image, uint64_t address,
                                         bool is_return_address)
{
    size_t size = 0;
    const uint8_t *code = image_bytes(image, address, &size);
    if (code && machine_is_signal_return(code, size))
        return signal_rule(arena);

    /* A call that does not return can be the last instruction of its function. */
    uint64_t inside = address - is_return_address;
    const struct frame_rule *rule = go_rule(arena, image, inside);
    if (rule)
        return rule;
    rule = rule_from_table(arena, image_eh_frame(image), inside);
    if (rule && rule->kind == RULE_SIGNAL)
        return rule;
    /* makecontext and its kin put the address of a function where the first call would return. */
    if (is_return_address && !code_before(image, address, machine_ends_in_call))
        return starts_function(image, address) ? &outermost : &bad_return;
    if (!rule)
        rule = rule_from_table(arena, image_debug_frame(image), inside);
    if (rule == &outermost && code_before(image, address, machine_follows_clone))
        return &thread_start;
    if (rule)
        return rule;

    if (is_return_address || !code)
        return &guesses[FRAME_LINKED];
    return &guesses[starts_function(image, address) ? FRAME_ABSENT
                                                    : machine_frame_stage(code, size)];
}
