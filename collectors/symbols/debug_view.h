/*
 * libdw, opened on sections of our choice. It never sees the target's file, only an ELF file that
 * we make up. So it inflates nothing, and finds no link that would make it open another file.
 */
#pragma once

#include "collectors/symbols/debug_sections.h"

#include <elfutils/libdw.h>

/* A view belongs to one thread. Several may share the same bytes. */
struct debug_view {
    Dwarf *dwarf;
    struct elf_file made_up;
};

/* The bytes must outlive the view. Finish it also after a failure. */
bool debug_view_init(struct debug_view *view, const struct debug_sections *sections);
void debug_view_finish(struct debug_view *view);

/* A section of the file that libdw has for a view, or for a split unit. Empty if it has none. */
struct bytes debug_view_section(Elf *elf, enum debug_section kind);

/* A .dwo file in memory, with a copy of these sections. Returns its descriptor, or -1. */
int debug_sections_as_dwo(const struct debug_sections *sections);
