/* The System V psABI for x86-64, and Go's internal ABI. */
#include "collectors/arch/convention.h"

#include "base/memory.h"

/* DWARF numbers. */
enum {
    AX,
    DX,
    CX,
    BX,
    SI,
    DI,
    R8 = 8,
    R9,
    R10,
    R11,
};

enum {
    C_REAL_REGISTERS = 8,
    GO_REAL_REGISTERS = 15,
    C_REGISTER_WORDS = 2, /* a larger value goes in memory */
};

static const int8_t c_arguments[] = {DI, SI, DX, CX, R8, R9};
static const int8_t c_results[] = {AX, DX};
static const int8_t go_arguments[] = {AX, BX, CX, DI, SI, R8, R9, R10, R11};

static const struct piece vector_piece = {.kind = PIECE_VECTOR};

static uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static struct location whole(struct piece piece, const struct type_layout *type)
{
    struct location location = {0};
    location_add(&location, piece, 0, type->size);
    return location;
}

static struct piece take_stack(struct convention *convention, uint32_t size, uint32_t alignment)
{
    uint64_t start = round_up(convention->stack_bytes, MAX(alignment, 1));
    convention->stack_bytes = start + size;
    return (struct piece){PIECE_MEMORY, MACHINE_STACK_POINTER,
                          .displacement = (int64_t)start + MACHINE_WORD};
}

static bool has_long_real(const struct type_layout *type)
{
    for (size_t i = 0; i < type->count; i++)
        if (type->items[i].kind == SCALAR_LONG_REAL)
            return true;
    return false;
}

static bool c_needs_memory(const struct type_layout *type)
{
    return type->size > C_REGISTER_WORDS * MACHINE_WORD || type->is_packed;
}

/* A word goes in a general register if any integer lies in it, and nowhere if it is all padding. */
static enum piece_kind c_word_kind(const struct type_layout *type, uint32_t start)
{
    enum piece_kind kind = PIECE_UNKNOWN;
    for (const struct scalar *scalar = type->items; scalar < type->items + type->count; scalar++) {
        if (scalar->offset >= start + MACHINE_WORD || scalar->offset + scalar->size <= start)
            continue;
        if (scalar->kind == SCALAR_INTEGER)
            return PIECE_VALUE;
        kind = PIECE_VECTOR;
    }
    return kind;
}

/* All of it goes in registers, or none. */
static bool c_take_registers(struct convention *convention, const struct type_layout *type,
                             const int8_t *registers, size_t count, struct location *location)
{
    struct convention next = *convention;
    for (uint32_t start = 0; start < type->size; start += MACHINE_WORD) {
        enum piece_kind kind = c_word_kind(type, start);
        if (kind == PIECE_UNKNOWN)
            continue;
        if (kind == PIECE_VALUE ? next.integers == count : next.reals++ == C_REAL_REGISTERS)
            return false;
        location_add(location,
                     kind == PIECE_VALUE ? piece_in_register(registers[next.integers++])
                                         : vector_piece,
                     start, MIN(type->size - start, MACHINE_WORD));
    }
    *convention = next;
    return true;
}

static struct location c_parameter(struct convention *convention, const struct type_layout *type)
{
    if (type->has_address && convention->integers < COUNT_OF(c_arguments))
        return whole((struct piece){PIECE_MEMORY, .base = c_arguments[convention->integers++]},
                     type);
    if (type->has_address) {
        struct piece address = take_stack(convention, MACHINE_WORD, MACHINE_WORD);
        address.kind = PIECE_INDIRECT;
        return whole(address, type);
    }
    struct location location = {0};
    if (!c_needs_memory(type) && !has_long_real(type) &&
        c_take_registers(convention, type, c_arguments, COUNT_OF(c_arguments), &location))
        return location;
    return whole(take_stack(convention, type->size, MAX(type->alignment, MACHINE_WORD)), type);
}

static struct location c_result(struct convention *convention, const struct type_layout *type)
{
    /* The caller passes the result's address, and gets that back. */
    if (type->has_address || c_needs_memory(type)) {
        convention->integers++;
        return whole((struct piece){PIECE_MEMORY, .base = AX}, type);
    }
    struct location location = {0};
    c_take_registers(&(struct convention){0}, type, c_results, COUNT_OF(c_results), &location);
    return location;
}

/* Each scalar has a register to itself, if all of them can have one. */
static struct location go_value(struct convention *convention, const struct type_layout *type)
{
    struct convention next = *convention;
    struct location location = {0};
    bool fits = !type->has_array && !type->has_more_scalars && type->size;
    for (size_t i = 0; fits && i < type->count; i++) {
        const struct scalar *scalar = &type->items[i];
        bool is_integer = scalar->kind == SCALAR_INTEGER;
        fits =
            is_integer ? next.integers < COUNT_OF(go_arguments) : next.reals++ < GO_REAL_REGISTERS;
        if (fits)
            location_add(&location,
                         is_integer ? piece_in_register(go_arguments[next.integers++])
                                    : vector_piece,
                         scalar->offset, scalar->size);
    }
    if (!fits)
        return whole(take_stack(convention, type->size, type->alignment), type);
    *convention = next;
    return location;
}

struct location convention_parameter(struct convention *convention, const struct type_layout *type)
{
    return convention->kind == CONVENTION_GO ? go_value(convention, type)
                                             : c_parameter(convention, type);
}

struct location convention_result(struct convention *convention, const struct type_layout *type)
{
    return convention->kind == CONVENTION_GO ? go_value(convention, type)
                                             : c_result(convention, type);
}

void convention_end_parameters(struct convention *convention)
{
    convention->integers = convention->reals = 0;
    convention->stack_bytes = round_up(convention->stack_bytes, MACHINE_WORD);
}

int convention_argument_index(enum convention_kind kind, int register_number)
{
    const int8_t *registers = kind == CONVENTION_GO ? go_arguments : c_arguments;
    size_t count = kind == CONVENTION_GO ? COUNT_OF(go_arguments) : COUNT_OF(c_arguments);
    for (size_t i = 0; i < count; i++)
        if (registers[i] == register_number)
            return (int)i;
    return -1;
}
