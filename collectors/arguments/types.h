/*
 * The source's types, as DWARF has them. A type is its entry, and a zeroed entry is `void`. DWARF
 * is untrusted and may go in circles, so whatever recurses through it spends from a budget.
 */
#pragma once

#include "base/arena.h"
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/entries.h"
#include "snapshot/parameters.h"

struct type_reader {
    struct image *image;
    size_t budget; /* entries that may still be looked at */
};

enum {
    TYPE_MAX_DEPTH = 24,
    TYPE_SMALL_BUDGET = 5000, /* enough for any one type, and too little to search other units */
};

struct type_reader type_reader_of(struct image *image);
/* False once the budget is used up. */
bool type_reader_spend(struct type_reader *reader);

enum type_kind {
    TYPE_OTHER, /* void, a function, or something that is not understood */
    TYPE_SIGNED,
    TYPE_UNSIGNED,
    TYPE_BOOLEAN,
    TYPE_REAL,
    TYPE_COMPLEX,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_RECORD, /* a struct, class or union */
};

/* Without its typedefs and qualifiers. The functions below see through those too. */
Dwarf_Die type_bare(Dwarf_Die type);
bool type_is_const(Dwarf_Die type);
/* An enumeration is of the kind of its numbers. */
enum type_kind type_kind(Dwarf_Die type);
uint32_t type_size(Dwarf_Die type); /* 0 if it is unknown */
/* What a pointer or reference leads to, or what an array holds. */
Dwarf_Die type_target(Dwarf_Die type);
/* Whether a pointer to it, or an array of it, is taken for a string. */
bool type_is_character(Dwarf_Die type);
/* Whether this unit has only its name. */
bool type_is_declaration(Dwarf_Die type);
/* Stores the length of each dimension, or 0 where that is open. Returns their number. */
size_t type_dimensions(Dwarf_Die array, uint64_t lengths[TYPE_MAX_DEPTH]);
/* Empty unless it is an enumeration. */
struct enumerators type_enumerators(Dwarf_Die type, struct arena *arena);

struct member {
    const char *name; /* "" for a base class and an anonymous union */
    Dwarf_Die type;
    uint64_t offset;
    uint32_t bit_offset, bit_size; /* of a bit field: from `offset`, and below 8 */
    bool lends_members;            /* they can be named as if they were those of its holder */
    /* A virtual base class: its offset is at `offset` from where the object's first word points. */
    bool is_virtual;
    bool is_unplaced; /* where it lies is not understood */
};

struct members VEC_OF(struct member);

/* Appends a record's own data members and its base classes. */
void type_members(struct type_reader *reader, Dwarf_Die type, struct members *members);
