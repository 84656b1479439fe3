/* The scopes of a compilation unit that hold code: functions, and the inlined calls inside them. */
#pragma once

#include "base/table.h"
#include "collectors/symbols/debug_info.h"
#include "collectors/symbols/snippet.h"

struct scope {
    Dwarf_Die entry;
    const struct scope *caller; /* NULL for a function; valid only during the visit */
    uint64_t host;              /* where the function starts */
    uint8_t depth;              /* the number of callers */
    bool is_in_block;           /* a lexical block lies between it and its caller */
    bool is_merged; /* it, or a call around it, has no line: LLVM has made it of several */
};

struct scope_walk {
    struct image *image;
    void (*visit)(void *context, const struct scope *scope);
    void *context;
    size_t entries_left; /* it stops at 0 */
    /* A function that several units define is in the file once, and is visited once. */
    struct table hosts;
};

/* Visits each scope before those inside it. */
void scopes_walk(struct scope_walk *walk, Dwarf_Die *unit);

/* A number that all copies of one function in a unit share with its own code. */
uint64_t scope_origin(const struct scope *scope);
/* Whether it is the `.part` of a function that GCC split in two and then put together again. */
bool scope_is_second_half(const struct scope *scope);

struct range_list VEC_OF(struct range);

/* Appends the entry's code. An empty range tells where an inlined call was. */
void entry_ranges(Dwarf_Die *entry, struct range_list *ranges);
/* An attribute, of the entry or of its origin; 0 or NULL without it. */
int entry_integer(Dwarf_Die *entry, unsigned attribute);
const char *entry_file(Dwarf_Die *entry, unsigned attribute);
/* A function's name as in a symbol, or else with its namespaces and classes. NULL without one. */
const char *entry_function_name(struct image *image, Dwarf_Die *entry);

/* line_table.c: never NULL, and read once for each unit. */
const struct line_table *line_table_of(struct image *image, Dwarf_Die *unit);
/* entry_markers.c: gives their markers to the copies of one function in one host. */
void entry_markers_find(struct image *image, struct snippets *function, size_t first, size_t count);
