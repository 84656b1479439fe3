/* Empty functions in perfdash's own executable, with sites of known kinds, for it to try probes on.
 * They need no symbol table. At every site the stack pointer is the call's frame. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum specimen_shape {
    SHAPE_EMULATED,      /* the kernel emulates the instructions at both sites */
    SHAPE_STEPPED_ENTRY, /* it must single-step the entry */
    SHAPE_STEPPED_EXIT,  /* it must single-step the exit */
    SHAPE_TRAMPOLINE,    /* an emulated entry; the exit is a return probe at the same offset */
    SHAPE_COUNT,
};

struct specimen {
    void (*call)(void);
    uint64_t entry_offset, exit_offset; /* in the file */
};

struct specimens {
    int file_fd;
    struct specimen shapes[SHAPE_COUNT];
};

/* Finish them also after a failure. */
bool specimens_init(struct specimens *specimens, struct error *error);
void specimens_finish(struct specimens *specimens);
