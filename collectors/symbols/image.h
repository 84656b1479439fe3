/*
 * An image is one ELF file, read as untrusted data: its functions, code and static events.
 * Addresses are the file's own virtual addresses. Tables are loaded on first use, so an image
 * belongs to one thread. What it returns lives as long as it does.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stddef.h>
#include <stdint.h>

struct image;
struct addresses VEC_OF(uint64_t);

enum symbol_flags {
    SYMBOL_FRAGMENT = 1 << 0,   /* a `.cold` part: jumped to, never called */
    SYMBOL_CLONE = 1 << 1,      /* `.isra`, `.constprop`, `.lto_priv` and the like */
    SYMBOL_PART = 1 << 2,       /* `.part`: what is left of a function after its head was inlined */
    SYMBOL_IFUNC = 1 << 3,      /* a resolver, which only picks the real function */
    SYMBOL_NOT_CALLED = 1 << 4, /* `_start`, signal trampolines and such: no return address */
    SYMBOL_SIZE_UNSURE =
        1 << 5,         /* it has no size or unwind entry: `size` runs to the next symbol */
    SYMBOL_GO = 1 << 6, /* Go code under its register convention, which sets MACHINE_FIBER */
    SYMBOL_GO_ASSEMBLY = 1 << 7, /* in a Go program, under the stack convention, which does not */
    SYMBOL_SPLIT = 1 << 8,       /* it has a `.part`, which some callers reach directly */
    /* A `.part` or Go wrapper beside the function whose name it bears: one call would pass both. */
    SYMBOL_SECONDARY = 1 << 9,
    SYMBOL_FORTRAN =
        1 << 10, /* its file holds Fortran, so "work_" may be what the source calls "work" */
};

/* One address, with all of its names. */
struct symbol {
    uint64_t address;
    uint32_t size;
    uint16_t flags;
    uint16_t name_count;
    const char *const *names; /* as in the file, without version; the best known first */
};

/* Takes over `fd`. `root` is the folder that the file's owner sees as "/", for debug files. */
struct image *image_open(int fd, const char *path, const char *root, struct error *error);
void image_destroy(struct image *image);
/* The same file with the same functions, for another thread, or NULL. It must not outlive `image`.
 */
struct image *image_open_twin(struct image *image);

/* Gives back the memory that reading the file has taken. Nothing becomes invalid. */
void image_trim(struct image *image);

int image_fd(const struct image *image);
const char *image_path(const struct image *image);
/* The file name: "libc.so.6". A program that was started through a link beside it, as redis-server
 * is, has the link's name. */
const char *image_name(const struct image *image);
/* A program that needs no library. */
bool image_is_static_program(const struct image *image);
bool image_is_go(struct image *image);
/* It has only its exported names, or none. */
bool image_is_stripped(struct image *image);

/* All functions, by ascending address. */
const struct symbol *image_symbols(struct image *image, size_t *count);
/* The function that holds `address`, or NULL. */
const struct symbol *image_symbol_at(struct image *image, uint64_t address);
/* The run of code that holds `address`, by the symbols or else by the unwind table. */
bool image_bounds_at(struct image *image, uint64_t address, uint64_t *start, uint64_t *end);

/* Why calls cannot be counted at `address`, as the end of a sentence that begins with its name;
 * NULL if a function starts there. */
const char *image_entry_refusal(struct image *image, uint64_t address);

/* The file's bytes at `address`, and how many follow in that segment; NULL if there are none. */
const uint8_t *image_bytes(struct image *image, uint64_t address, size_t *available);
/* Like image_bytes, for bytes that the process cannot have changed. */
const uint8_t *image_read_only_bytes(struct image *image, uint64_t address, size_t *available);
/* Where a global variable is. False also if it is per thread, or several have that name. */
bool image_variable(struct image *image, const char *name, uint64_t *address);
struct variable {
    const char *name; /* as in the file */
    uint64_t address, size;
};

/* The global or static variable that holds `address`. */
bool image_variable_at(struct image *image, uint64_t address, struct variable *variable);
/* The index-th range of executable code. False past the last. */
bool image_code_range(struct image *image, size_t index, uint64_t *start, uint64_t *end);
bool image_file_offset(const struct image *image, uint64_t address, uint64_t *offset);
/* The pointer stored at `address` once relative relocations are applied, for jump tables. */
bool image_pointer_at(struct image *image, uint64_t address, uint64_t *value);
/* Like image_pointer_at, for a GOT slot that leads into this file and that nothing can change. */
bool image_constant_at(struct image *image, uint64_t slot, uint64_t *value);
/* The name that the loader binds the GOT slot at `slot` to: "" for a nameless IFUNC, NULL if the
 * address is no such slot. */
const char *image_import_at(struct image *image, uint64_t slot);
/* The GOT slot that is bound to this name, or 0. */
uint64_t image_import_slot(struct image *image, const char *name);
/* Whether some GOT slot is bound to this name. */
bool image_imports_name(struct image *image, const char *name);
/* Whether `address` is in a section of PLT stubs. */
bool image_in_plt(struct image *image, uint64_t address);

/* Where an exception lands that comes out of the code from `start` to `end`. */
struct landing_pad {
    uint64_t address, start, end;
};
struct landing_pads VEC_OF(struct landing_pad);

/* Appends those of a run of code. False if a table is damaged. */
bool image_landing_pads(struct image *image, uint64_t start, uint64_t end,
                        struct landing_pads *pads);

/* The file's `.eh_frame` and `.debug_frame`, as libdw's Dwarf_CFI. Either may be NULL. */
struct Dwarf_CFI_s *image_eh_frame(struct image *image);
struct Dwarf_CFI_s *image_debug_frame(struct image *image);

/* In Go code, how far the stack pointer is below the return address at `address`. */
bool image_go_frame_size(struct image *image, uint64_t address, uint32_t *bytes);
/* The stack that callers of a Go function set aside for its arguments and results; 0 if unknown. */
uint32_t image_go_argument_bytes(struct image *image, uint64_t address);

/* False without DWARF or a Go line table. A library's DWARF is not inflated beyond 4 MB for this
 * alone, and a hurried thread does not wait for large DWARF. */
bool image_source_line(struct image *image, uint64_t address, const char **file, int *line);
/* Whether they are missing only because another thread is still loading the DWARF. */
bool image_awaits_lines(struct image *image);
struct inlined_call {
    const char *name; /* of the function that was inlined, as in the file */
    const char *file; /* where it was called, or NULL */
    int line;
};

/* The inlined calls that `address` is in, outermost first, as far as image_source_line reads DWARF.
 * Returns their number. */
size_t image_inlined_at(struct image *image, uint64_t address, struct inlined_call *calls,
                        size_t capacity);
