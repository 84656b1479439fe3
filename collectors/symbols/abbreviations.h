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
};

/*
 * Looks over the table that starts `table`. False if it, or all of them by now, are too large.
 * `*borrows_names` tells whether the unit's functions can have their names in other units, as they
 * do after link-time optimisation or dwz, and in Go.
 */
bool abbreviations_review(struct abbreviation_review *review, struct bytes table,
                          bool *borrows_names);
/* The same for each unit in `.debug_info` or, with `of_types`, in `.debug_types`. */
bool abbreviations_review_units(struct abbreviation_review *review, Dwarf *dwarf,
                                struct bytes section, bool of_types);
