/*
 * All that is known of an image's DWARF once it is loaded: its sections, and a list of its units
 * with the code that each covers. Loading reads only the first entry of each unit. The data shares
 * nothing with the image and never changes, so one thread can load it and several can read it.
 */
#pragma once

#include "collectors/symbols/debug_file.h"
#include "collectors/symbols/debug_view.h"
#include "collectors/symbols/range_map.h"

#define DEBUG_NO_OFFSET UINT64_MAX

struct debug_source {
    struct elf_file file;
    struct debug_content content;
};

struct debug_unit {
    uint64_t offset, size, entry_offset; /* in `.debug_info` */
    uint64_t string_offsets, lines;      /* offsets in their sections, or DEBUG_NO_OFFSET */
    uint8_t offset_size;
    bool has_code;
    bool borrows_names, spells_scopes; /* see abbreviations.h */
    /* A skeleton leaves its entries to a split unit in another file. Others have no `dwo_name`. */
    const char *dwo_name, *folder;
    uint64_t dwo_id;
};

struct debug_data {
    struct debug_owner owner;
    struct debug_source main;
    struct debug_source shared;  /* what dwz has moved out, if anything */
    struct debug_source package; /* the .dwp file, if there is one */
    VEC(struct debug_unit) units;
    struct range_map code; /* to indexes of `units` */
};

/*
 * `fd` is the image's file, and `lowest` the address of its first code. The owner's strings must
 * outlive the data. The error's code is ENODATA if there is no DWARF.
 */
struct debug_data *debug_data_load(const struct debug_owner *owner, int fd, uint64_t lowest,
                                   struct progress *progress, struct error *error);
void debug_data_destroy(struct debug_data *data);

/* The unit that starts at `offset`, or NULL. */
const struct debug_unit *debug_data_unit(const struct debug_data *data, uint64_t offset);

/* Gives back the memory that reading has taken. */
void debug_data_trim(const struct debug_data *data);
/* Adds `bytes` that were read to `*tally`, and trims when that has grown large. */
void debug_data_count_read(const struct debug_data *data, uint64_t *tally, uint64_t bytes);

/* Puts "the debug information of NAME cannot be read: " before the message. Returns false. */
bool debug_data_blame(const struct debug_data *data, struct error *error);
