/*
 * The DWARF sections of one file, as plain bytes. Compressed ones are inflated to a file without a
 * name, so that, like the others, they take memory only while they are read.
 */
#pragma once

#include "base/progress.h"
#include "collectors/symbols/elf_file.h"

enum debug_section {
    DEBUG_INFO,
    DEBUG_TYPES,
    DEBUG_ABBREV,
    DEBUG_ADDR,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_NAMES,
    DEBUG_GDB_INDEX,
    DEBUG_CU_INDEX,
    DEBUG_FRAME,
    DEBUG_SECTION_COUNT,
};

struct debug_sections {
    struct bytes of[DEBUG_SECTION_COUNT];
};

/* Which sections to read. */
enum debug_set {
    DEBUG_SET_UNITS, /* all but DEBUG_FRAME */
    DEBUG_SET_SPLIT, /* the same, of a .dwo or .dwp file */
    DEBUG_SET_FRAME,
};

struct debug_content {
    struct debug_sections sections; /* these point into the file, or into `inflated` */
    struct bytes inflated;
};

/* The name without ".dwo": ".debug_info". */
const char *debug_section_name(enum debug_section section);
/* Whether the file has units or, for DEBUG_SET_FRAME, frames. */
bool debug_set_is_in(const struct elf_file *file, enum debug_set set);
/* How many bytes reading the set would inflate. */
uint64_t debug_set_inflated_size(const struct elf_file *file, enum debug_set set);

/* `name` is for the progress. The caller finishes `content`, also after a failure. */
bool debug_content_read(struct debug_content *content, const struct elf_file *file,
                        enum debug_set set, const char *name, struct progress *progress,
                        struct error *error);
void debug_content_finish(struct debug_content *content);
/* Gives back the memory that reading the inflated sections has taken. */
void debug_content_trim(const struct debug_content *content);
