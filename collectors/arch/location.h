/*
 * Where a value is as a function starts. A value can be split over several places, each of which
 * holds one *piece* of it. Registers go by their DWARF numbers, and stand for what they hold at the
 * first instruction. A base of MACHINE_PC makes the displacement an address in the file.
 */
#pragma once

#include "collectors/arch/machine.h"

enum piece_kind {
    PIECE_UNKNOWN,
    PIECE_VECTOR,   /* in a register that a BPF program cannot read */
    PIECE_VALUE,    /* it is base + displacement */
    PIECE_MEMORY,   /* it is in memory, at base + displacement */
    PIECE_INDIRECT, /* its address is in memory, at base + displacement */
};

enum {
    PIECE_NO_BASE = -1,
    LOCATION_MAX_PIECES = 24,
};

struct piece {
    enum piece_kind kind;
    int8_t base;
    uint32_t offset, size; /* the bytes of the value that it holds */
    int64_t displacement;
};

/* Pieces may overlap, and then the first counts. Without any, the value is gone. */
struct location {
    struct piece items[LOCATION_MAX_PIECES];
    size_t count;
};

static inline struct piece piece_in_register(int number)
{
    return (struct piece){PIECE_VALUE, (int8_t)number, .size = MACHINE_WORD};
}

static inline bool piece_is_register(const struct piece *piece)
{
    return piece->kind == PIECE_VALUE && piece->base != PIECE_NO_BASE &&
           piece->base != MACHINE_PC && !piece->displacement;
}

/* Sums of untrusted numbers wrap around. */
static inline struct piece piece_plus(struct piece piece, uint64_t number)
{
    piece.displacement = (int64_t)((uint64_t)piece.displacement + number);
    return piece;
}

static inline void location_add(struct location *location, struct piece piece, uint32_t offset,
                                uint32_t size)
{
    piece.offset = offset;
    piece.size = size;
    if (piece.kind != PIECE_UNKNOWN && size && location->count < LOCATION_MAX_PIECES)
        location->items[location->count++] = piece;
}

static inline void location_append(struct location *location, const struct location *more)
{
    for (size_t i = 0; i < more->count; i++)
        location_add(location, more->items[i], more->items[i].offset, more->items[i].size);
}

static inline bool piece_is_at(const struct piece *a, const struct piece *b)
{
    return a->kind == b->kind &&
           (a->kind == PIECE_VECTOR || (a->base == b->base && a->displacement == b->displacement));
}

static inline bool location_has(const struct location *location, const struct piece *place)
{
    for (size_t i = 0; i < location->count; i++)
        if (piece_is_at(&location->items[i], place))
            return true;
    return false;
}
