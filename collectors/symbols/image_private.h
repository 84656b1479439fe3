/* The inside of an image, shared by the files that each read one kind of table. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vec.h"
#include "collectors/symbols/image_raw.h"
#include "collectors/symbols/usdt_site.h"

#include <elfutils/libdw.h>

struct ranges VEC_OF(struct range);

struct exception_table {
    uint64_t start;   /* of the code that it is for */
    uint64_t address; /* of the table; 0 if the pointer to it cannot be read */
    uint64_t limit;   /* where the next table starts */
};

struct exception_tables VEC_OF(struct exception_table);

struct relocation {
    uint64_t slot;
    uint64_t addend;
    const char *name; /* "" for IRELATIVE, whose addend is the resolver */
};

struct relocations VEC_OF(struct relocation);

/* An IFUNC, and one of the functions that its resolver may pick. */
struct variant {
    const struct symbol *ifunc;
    uint64_t address;
};

struct variants VEC_OF(struct variant);

/* How far the images of one cache may go for their DWARF. */
struct debug_policy {
    bool stays_local;   /* download nothing, even if the user has allowed it */
    bool is_hurried;    /* their thread has urgent work besides */
    bool is_rehearsing; /* slow work is put off: see image_cache_rehearse */
    bool has_put_off;
};

struct image {
    struct arena *arena;
    int fd;
    const char *path, *name, *root;
    struct elf_file file;
    VEC(Elf64_Phdr) segments; /* the loaded ones, cut to what the file holds */
    struct bytes dynamic;
    struct ranges code, plt;
    struct range got;
    uint64_t memory_end; /* of its segments, with the zeroed variables that the file leaves out */
    bool is_program;
    bool is_go, is_linked_by_gold;

    /* The rest is loaded on first use. */
    struct {
        bool debug_file, mini_debug_file, symbols, unwind, eh_frame, debug_frame;
        bool imports, pointers, variants, usdt, go;
    } loaded;
    struct elf_file debug_file, mini_debug_file;
    struct debug_policy *policy; /* NULL outside a cache */
    bool awaits_download;        /* its debug file was needed when there was no time to ask */
    const struct symbol *symbols;
    size_t symbol_count;
    bool has_local_names;
    struct ranges unwind;
    struct exception_tables exception_tables;
    struct Dwarf_CFI_s *eh_frame, *debug_frame;
    struct debug_frames *debug_frames; /* what `debug_frame` lies in */
    struct debug_info *debug_info;
    struct table inlined_functions; /* by glob */
    struct table line_tables;       /* by unit */
    struct relocations imports;
    VEC(struct bytes) sorted_pointers;
    struct table other_pointers;
    struct variants variants;
    VEC(struct usdt_site) usdt;
    struct go_table *go;
    struct coroutines *coroutines;
    struct table variables; /* those that have been asked for by address */
};

/* image.c */

/* The program was reached through a link of this name. A mere stem of its own name, as python3 is
 * of python3.11, changes nothing. */
void image_name_by_link(struct image *image, const char *name);
const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address);
/* The value of an entry of the dynamic section, or 0. */
uint64_t image_dynamic_value(const struct image *image, int64_t tag);
/* Of sorted ranges, the last that starts at or before `address`, if it holds it. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);
void ranges_sort(struct ranges *ranges);

/* symbol_tables.c */

struct symbol_table {
    struct bytes symbols, strings;
};

enum {
    MAX_SYMBOL_TABLES = 3
};

struct symbol_table image_dynamic_symbols(const struct image *image);
/* Every table that names something in the image, the dynamic one first. Returns their number. */
size_t image_symbol_tables(struct image *image, struct symbol_table tables[MAX_SYMBOL_TABLES]);

/* functions.c */

/* One name of a function, before aliases are merged. */
struct function_name {
    uint64_t address;
    const char *name;
    uint32_t size;
    uint16_t flags;
    uint8_t binding; /* STB_ */
    bool untyped;
};

struct function_names VEC_OF(struct function_name);

enum {
    /* Of the names in one table. Symbols can share one huge name, so the file's size is no bound.
     */
    MAX_NAME_BYTES = 512 << 20
};

/* eh_frame.c */

/* `.eh_frame` or a table that goes with it, and the address of its first byte. */
struct frames {
    struct bytes bytes;
    uint64_t address;
};

/* Reads a value in one of DWARF's pointer encodings, and steps past it. */
bool frames_read_pointer(const struct frames *frames, uint8_t encoding, size_t *offset,
                         uint64_t *value);
const struct ranges *image_unwind_ranges(struct image *image);
const struct exception_tables *image_exception_tables(struct image *image);
/* Whether the unwind table has the return address on top of the stack at `address`. */
bool image_unwinds_as_entry(struct image *image, uint64_t address);
/* Whether libdw can be trusted with this `.debug_frame`. */
bool debug_frame_is_safe(const struct image *image, struct bytes section);

/* landing_pads.c: sets the limits, and sorts by `start`. */

void exception_tables_settle(struct exception_tables *tables);

/* relocations.c: the slots that the loader fills with a function's address, by ascending slot. */

const struct relocations *image_imports(struct image *image);

/* go_table.c */

void go_table_add_functions(struct image *image, struct function_names *names);
/* Steps through all names, from an `offset` of 0: those of inlined functions too. */
const char *go_table_next_name(struct image *image, size_t *offset);
bool go_table_source_line(struct image *image, uint64_t address, const char **file, int *line);

/* dwarf.c */

/* These two give NULL if there is none. */
const struct elf_file *image_debug_file(struct image *image);
/* The symbols that some distributions keep compressed in `.gnu_debugdata`. */
const struct elf_file *image_mini_debug_file(struct image *image);
bool image_may_download(const struct image *image);
/* Has the debug file downloaded if that was skipped before, and takes its symbols. */
void image_catch_up_on_download(struct image *image);
void debug_frames_destroy(struct debug_frames *frames);
/* The compilation unit that holds an address, if the DWARF is worth reading for source lines. */
bool image_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit);

/* debug_info.c */

void debug_info_destroy(struct debug_info *info);
void debug_info_trim(const struct debug_info *info);
/* Whether another thread is at work on it. */
bool debug_info_is_busy(struct debug_info *info);
/* Whether the DWARF is loaded by now. If not, another thread loads it. */
bool debug_info_is_loaded(struct image *image);
/* The entry with the line table for `address`: that of a unit or, if it is split, its skeleton. */
bool debug_line_unit_at(struct image *image, uint64_t address, Dwarf_Die *unit);

/* inlining.c */

void inlining_finish(struct table *inlined_functions);

/* coroutines.c */

void coroutines_destroy(struct image *image);
