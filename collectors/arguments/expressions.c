#include "collectors/arguments/expressions.h"

#include "base/memory.h"
#include "collectors/symbols/debug_view.h"

#include <dwarf.h>
#include <string.h>

enum {
    MOST_LIST_ENTRIES = 4096,
    MOST_STEPS = 256,
    STACK_ITEMS = 8,
    LISTS_HEADER_BYTES = 12,
    LISTS_HEADER_BYTES_64 = 20,
};

static const struct piece unknown = {.kind = PIECE_UNKNOWN};

/* Which entries of a list are wanted. */
enum search {
    HOLDING = 1 << 0,
    STARTING = 1 << 1, /* at the address, even with an empty range */
    FOLLOWING = 1 << 2,
};

static bool find_expression(Dwarf_Die entry, unsigned attribute, uint64_t address, unsigned search,
                            struct expression *expression)
{
    struct expression next = {0};
    if (!dwarf_attr(&entry, attribute, &next.attribute))
        return false;
    /* Go writes this older form, which libdw refuses from DWARF 4 on. Short ones are the same. */
    Dwarf_Block block;
    if (next.attribute.form == DW_FORM_block1 && dwarf_formblock(&next.attribute, &block) == 0 &&
        block.length <= INT8_MAX)
        next.attribute.form = DW_FORM_exprloc;
    bool is_found = false;
    Dwarf_Addr base = 0, end = 0;
    ptrdiff_t offset = 0;
    for (int i = 0; i < MOST_LIST_ENTRIES; i++) {
        offset = dwarf_getlocations(&next.attribute, offset, &base, &next.start, &end, &next.steps,
                                    &next.count);
        if (offset <= 0)
            break;
        next.is_in_list = end != (Dwarf_Addr)-1;
        /* GCC gives the incoming value an empty range if the first statement changes it. */
        bool holds = (search & STARTING && next.start == address) ||
                     (search & HOLDING && next.start <= address && address < end);
        if (holds || (search & FOLLOWING && next.start > address &&
                      (!is_found || next.start < expression->start))) {
            *expression = next;
            is_found = true;
        }
        if (holds)
            break;
    }
    return is_found && expression->count && expression->count <= MOST_STEPS;
}

bool expression_from(Dwarf_Die entry, unsigned attribute, uint64_t address,
                     struct expression *expression)
{
    return find_expression(entry, attribute, address, HOLDING | STARTING | FOLLOWING, expression);
}

bool expression_at(Dwarf_Die entry, unsigned attribute, uint64_t address,
                   struct expression *expression)
{
    return find_expression(entry, attribute, address, HOLDING, expression);
}

bool expression_after(Dwarf_Die entry, unsigned attribute, uint64_t address,
                      struct expression *expression)
{
    return find_expression(entry, attribute, address, FOLLOWING, expression);
}

bool expression_has_list(Dwarf_Die variable)
{
    Dwarf_Attribute attribute;
    return dwarf_attr(&variable, DW_AT_location, &attribute) &&
           (attribute.form == DW_FORM_sec_offset || attribute.form == DW_FORM_loclistx);
}

/* The views at which each entry of the variable's list starts and ends, which libdw does not read.
 * Empty if all are 0. */
static struct bytes views_of(Dwarf_Die variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Half version = 0;
    uint8_t offset_size = 0;
    Dwarf_Die unit;
    if (!dwarf_attr(&variable, DW_AT_GNU_locviews, &attribute) ||
        attribute.form != DW_FORM_sec_offset ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, &offset_size, NULL, NULL))
        return (struct bytes){0};
    uint64_t offset = bytes_number((struct bytes){attribute.valp, offset_size}, 0, offset_size);
    /* A split unit counts from the end of the section's header. */
    if (dwarf_hasform(dwarf_attr(&variable, DW_AT_location, &attribute), DW_FORM_loclistx))
        offset += offset_size == 4 ? LISTS_HEADER_BYTES : LISTS_HEADER_BYTES_64;
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(attribute.cu));
    return bytes_from(debug_view_section(elf, version < 5 ? DEBUG_LOC : DEBUG_LOCLISTS), offset);
}

bool expression_in_view(Dwarf_Die variable, uint64_t address, uint64_t view,
                        struct expression *expression)
{
    *expression = (struct expression){.is_in_list = true};
    struct bytes views = views_of(variable);
    Dwarf_Addr base = 0, end = 0;
    ptrdiff_t offset = 0;
    if (!dwarf_attr(&variable, DW_AT_location, &expression->attribute))
        return false;
    for (int i = 0; i < MOST_LIST_ENTRIES; i++) {
        offset = dwarf_getlocations(&expression->attribute, offset, &base, &expression->start, &end,
                                    &expression->steps, &expression->count);
        if (offset <= 0)
            break;
        uint64_t first_view = 0, end_view = 0;
        if (dwarf_hasattr(&variable, DW_AT_GNU_locviews) &&
            !(bytes_take_varint(&views, &first_view) && bytes_take_varint(&views, &end_view)))
            break;
        if ((expression->start < address || (expression->start == address && first_view <= view)) &&
            (address < end || (address == end && view < end_view)))
            return expression->count && expression->count <= MOST_STEPS;
    }
    return false;
}

static struct piece constant(uint64_t number)
{
    return (struct piece){PIECE_VALUE, PIECE_NO_BASE, .size = MACHINE_WORD,
                          .displacement = (int64_t)number};
}

static bool is_constant(struct piece piece)
{
    return piece.kind == PIECE_VALUE && piece.base == PIECE_NO_BASE;
}

static struct piece in_register(const struct expression_context *context, uint64_t number)
{
    if (number > MACHINE_PC)
        return (struct piece){PIECE_VECTOR, .size = UINT32_MAX};
    return context->moves->registers[number];
}

static struct piece plus(struct piece piece, uint64_t number)
{
    return piece.kind == PIECE_VALUE || !number ? piece_plus(piece, number) : unknown;
}

static bool is_in_frame(const struct expression_context *context, struct piece address)
{
    return context->is_at_entry && address.kind == PIECE_VALUE &&
           address.base == MACHINE_STACK_POINTER && address.displacement < MACHINE_WORD;
}

static struct piece load(const struct expression_context *context, struct piece address,
                         uint32_t size)
{
    if (is_in_frame(context, address))
        return moves_load(context->moves, address.displacement, size);
    if ((address.kind != PIECE_VALUE && address.kind != PIECE_MEMORY) ||
        address.size < MACHINE_WORD)
        return unknown;
    address.kind = address.kind == PIECE_VALUE ? PIECE_MEMORY : PIECE_INDIRECT;
    address.size = size;
    return address;
}

static struct piece entry_value(const struct expression *expression, const Dwarf_Op *step,
                                const struct expression_context *context)
{
    Dwarf_Attribute outer = expression->attribute, inner;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    if (!context->is_at_entry || dwarf_getlocation_attr(&outer, step, &inner) != 0 ||
        dwarf_getlocation(&inner, &steps, &count) != 0 || count != 1 || steps->atom < DW_OP_reg0 ||
        steps->atom >= DW_OP_reg0 + MACHINE_PC)
        return unknown;
    return piece_in_register(steps->atom - DW_OP_reg0);
}

static struct piece file_address(const struct expression *expression, const Dwarf_Op *step)
{
    Dwarf_Attribute outer = expression->attribute, inner;
    Dwarf_Addr address = step->number;
    if (step->atom != DW_OP_addr && (dwarf_getlocation_attr(&outer, step, &inner) != 0 ||
                                     dwarf_formaddr(&inner, &address) != 0))
        return unknown;
    /* The linker leaves 0 or -1 for what it has thrown away. */
    return address + 1 > 1 ? piece_plus(piece_in_register(MACHINE_PC), address) : unknown;
}

/* What a step pushes that pops nothing. False if it is no such step. */
static bool pushed_by(const struct expression *expression, const Dwarf_Op *step,
                      const struct expression_context *context, struct piece *piece)
{
    unsigned atom = step->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        *piece = constant(atom - DW_OP_lit0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        *piece = constant(step->number);
    else if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        *piece = in_register(context, atom - DW_OP_reg0);
    else if (atom == DW_OP_regx)
        *piece = in_register(context, step->number);
    else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        *piece = plus(in_register(context, atom - DW_OP_breg0), step->number);
    else if (atom == DW_OP_bregx)
        *piece = plus(in_register(context, step->number), step->number2);
    else if (atom == DW_OP_fbreg)
        *piece = plus(context->frame_base, step->number);
    else if (atom == DW_OP_call_frame_cfa)
        *piece = context->frame_address;
    else if (atom == DW_OP_addr || atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index)
        *piece = file_address(expression, step);
    else if (atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value)
        *piece = entry_value(expression, step, context);
    else
        return false;
    return true;
}

/* A mask of whole bytes, or of a boolean's bit, only says how wide the value is. */
static struct piece masked(struct piece piece, uint64_t mask)
{
    uint32_t size = mask == 1 || mask == UINT8_MAX ? 1 : 0;
    if (mask == UINT16_MAX || mask == UINT32_MAX)
        size = mask == UINT16_MAX ? 2 : 4;
    piece.size = MIN(piece.size, size);
    return size ? piece : unknown;
}

static struct piece combine(unsigned atom, struct piece left, struct piece right)
{
    if (!is_constant(right))
        return unknown;
    uint64_t number = (uint64_t)right.displacement;
    if (atom == DW_OP_and)
        return masked(left, number);
    return plus(left, atom == DW_OP_plus ? number : -number);
}

struct outcome {
    struct piece top;
    bool is_address; /* of the value; otherwise it is the value */
};

/* Runs the steps of one piece. */
static struct outcome run(const struct expression *expression, const Dwarf_Op *step,
                          const Dwarf_Op *end, const struct expression_context *context)
{
    struct piece stack[STACK_ITEMS];
    size_t count = 0;
    bool is_address = true;
    for (; step < end; step++) {
        unsigned atom = step->atom;
        is_address &= atom != DW_OP_stack_value && atom != DW_OP_regx &&
                      (atom < DW_OP_reg0 || atom > DW_OP_reg31);
        if (count < STACK_ITEMS && pushed_by(expression, step, context, &stack[count])) {
            count++;
        } else if (count > 1 && (atom == DW_OP_plus || atom == DW_OP_minus || atom == DW_OP_and)) {
            count--;
            stack[count - 1] = combine(atom, stack[count - 1], stack[count]);
        } else if (count && atom == DW_OP_plus_uconst) {
            stack[count - 1] = plus(stack[count - 1], step->number);
        } else if (count && (atom == DW_OP_deref || atom == DW_OP_deref_size)) {
            stack[count - 1] = load(context, stack[count - 1],
                                    atom == DW_OP_deref ? MACHINE_WORD : (uint8_t)step->number);
        } else if (count && atom == DW_OP_convert) { /* LLVM widens a boolean's bit so */
            stack[count - 1].size = MIN(stack[count - 1].size, 1);
        } else if (atom != DW_OP_stack_value) {
            return (struct outcome){unknown, false};
        }
    }
    return (struct outcome){count ? stack[count - 1] : unknown, is_address};
}

static void add_bytes(struct location *location, const Dwarf_Block *block, uint32_t offset,
                      uint32_t size)
{
    size = (uint32_t)MIN(MIN(size, block->length), LOCATION_MAX_PIECES * MACHINE_WORD);
    for (uint32_t done = 0; done < size; done += MACHINE_WORD) {
        uint64_t word = 0;
        uint32_t bytes = MIN(size - done, MACHINE_WORD);
        memcpy(&word, block->data + done, bytes);
        location_add(location, constant(word), offset + done, bytes);
    }
}

/* A variable in the frame is made of whatever has been stored there. */
static void add_slots(struct location *location, const struct moves *moves, int64_t start,
                      uint32_t offset, uint32_t size)
{
    for (size_t i = 0; i < moves->slot_count; i++) {
        const struct stack_slot *slot = &moves->slots[i];
        uint64_t within = (uint64_t)slot->displacement - (uint64_t)start;
        struct piece content = moves_load(moves, slot->displacement, slot->size);
        if (within < size)
            location_add(location, content, offset + (uint32_t)within,
                         MIN(content.size, size - (uint32_t)within));
    }
}

static void add_piece(struct location *location, const struct expression *expression,
                      const Dwarf_Op *first, const Dwarf_Op *end,
                      const struct expression_context *context, struct piece extent)
{
    Dwarf_Attribute attribute = expression->attribute;
    Dwarf_Block block;
    if (end - first == 1 && first->atom == DW_OP_implicit_value) {
        if (dwarf_getlocation_implicit_value(&attribute, first, &block) == 0)
            add_bytes(location, &block, extent.offset, extent.size);
        return;
    }
    struct outcome outcome = run(expression, first, end, context);
    if (outcome.is_address && is_in_frame(context, outcome.top)) {
        add_slots(location, context->moves, outcome.top.displacement, extent.offset, extent.size);
        return;
    }
    struct piece piece = outcome.is_address ? load(context, outcome.top, extent.size) : outcome.top;
    location_add(location, piece, extent.offset, MIN(extent.size, piece.size));
}

struct location expression_location(const struct expression *expression,
                                    const struct expression_context *context, uint32_t size)
{
    struct location location = {0};
    const Dwarf_Op *first = expression->steps, *end = first + expression->count;
    uint32_t offset = 0;
    for (const Dwarf_Op *step = first; step < end; step++) {
        if (step->atom != DW_OP_piece && step->atom != DW_OP_bit_piece)
            continue;
        bool has_bits = step->atom == DW_OP_bit_piece;
        uint64_t bytes = has_bits ? step->number / 8 : step->number;
        if (bytes > size - offset || (has_bits && (step->number % 8 || step->number2)))
            return location;
        add_piece(&location, expression, first, step, context,
                  (struct piece){.offset = offset, .size = (uint32_t)bytes});
        offset += (uint32_t)bytes;
        first = step + 1;
    }
    if (first == expression->steps)
        add_piece(&location, expression, first, end, context, (struct piece){.size = size});
    return location;
}

struct piece expression_frame_base(const struct expression *expression,
                                   const struct expression_context *context)
{
    return run(expression, expression->steps, expression->steps + expression->count, context).top;
}

bool expression_constant(Dwarf_Die entry, uint32_t size, struct location *location)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    Dwarf_Word number = 0;
    *location = (struct location){0};
    if (!dwarf_attr_integrate(&entry, DW_AT_const_value, &attribute))
        return false;
    if (dwarf_formudata(&attribute, &number) == 0)
        location_add(location, constant(number), 0, MIN(size, MACHINE_WORD));
    else if (dwarf_formblock(&attribute, &block) == 0)
        add_bytes(location, &block, 0, size);
    return true;
}

bool expression_uses_stack(const struct expression *expression)
{
    for (size_t i = 0; i < expression->count; i++) {
        unsigned atom = expression->steps[i].atom;
        if (atom == DW_OP_fbreg || atom == DW_OP_breg0 + MACHINE_STACK_POINTER ||
            atom == DW_OP_breg0 + MACHINE_FRAME_POINTER)
            return true;
    }
    return false;
}
