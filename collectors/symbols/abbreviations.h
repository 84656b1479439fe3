/*
 * A unit's abbreviations say which attributes its entries have. libdw reads and keeps them anew for
 * each unit, and goes through them for each entry, so a small file can make it take any amount of
 * memory and time. They are looked over before it gets to see them.
 */
#pragma once

#include "base/bytes.h"

#include <elfutils/libdw.h>

/* Adds up the tables of all units of one file. Zeroed is ready for use. */
struct abbreviation_review {
    uint64_t count, attribute_count;
    /* The rest is of the last table. */
    bool borrows_names; /* from other units, as after link-time optimisation or dwz, and in Go */
    bool has_scopes;    /* namespaces or classes, which -g1 leaves out */
};

/* Whether the unit of the last table, with this entry, names each scope around its functions. Those
 * of Rust, for one, may be only in a mangled name. */
bool abbreviations_spell_scopes(const struct abbreviation_review *review, Dwarf_Die *unit);

/* Looks over the table that starts `table`. False if it, or all of them by now, are too large. */
bool abbreviations_review(struct abbreviation_review *review, struct bytes table);
/* The same for each unit in `.debug_info` or, with `of_types`, in `.debug_types`. */
bool abbreviations_review_units(struct abbreviation_review *review, Dwarf *dwarf,
                                struct bytes section, bool of_types);
