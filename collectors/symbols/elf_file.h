/*
 * One mapped x86-64 ELF file: a program, a library or a debug file. Pages are read on demand. If
 * the file is cut short while it is open, what was lost reads as zeros.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#include <gelf.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_STRING_BYTES = 64 * 1024,
};

/* The string at `offset`; NULL if it does not end in bounds or is absurdly long. */
const char *bytes_string(struct bytes bytes, uint64_t offset);

struct elf_file {
    Elf *elf; /* NULL if no file is open */
    struct bytes content;
    void *buffer; /* holds the content if it is not mapped */
    Elf64_Ehdr header;
};

/* `fd` stays the caller's, and may be closed afterwards. */
bool elf_file_map(struct elf_file *file, int fd, struct error *error);
/* Takes over `buffer`, also on failure. */
bool elf_file_adopt(struct elf_file *file, void *buffer, size_t size);
void elf_file_finish(struct elf_file *file);
void elf_file_trim(const struct elf_file *file);

struct section {
    Elf_Scn *handle;
    Elf64_Shdr header;
    const char *name;
};

/* Steps to the next section, starting from a zeroed one. False after the last. */
bool elf_file_next_section(const struct elf_file *file, struct section *section);
bool elf_file_find_section(const struct elf_file *file, const char *name, struct section *section);
/* The content, inflated if need be. Empty if it is missing or damaged. */
struct bytes elf_file_section_bytes(const struct elf_file *file, Elf_Scn *handle);
struct bytes elf_file_named_bytes(const struct elf_file *file, const char *name);
/* The size of a section once inflated. */
uint64_t elf_file_inflated_size(const struct elf_file *file, const struct section *section);

struct note {
    uint32_t type;
    const char *owner;
    struct bytes content;
};

/* Takes the first note off `notes`. False at the end, or at a damaged one. */
bool note_next(struct bytes *notes, struct note *note);
/* Empty if it has none. */
struct bytes elf_file_build_id(const struct elf_file *file);

/* Opens `path` for reading if it is a regular file, without ever opening a device or a FIFO. With
 * a `root`, no link leads outside that folder. Returns -1 and sets errno on failure. */
int open_regular_file(const char *root, const char *path);
/* Its first step: an O_PATH descriptor of whatever is there. */
int locate_file(const char *root, const char *path);
