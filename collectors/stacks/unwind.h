/* From registers and stack memory to named frames, by the unwind tables of the mapped files. */
#pragma once

#include "collectors/arch/machine.h"
#include "collectors/stacks/generated_frames.h"
#include "collectors/stacks/stack_memory.h"
#include "collectors/symbols/space.h"
#include "snapshot/snapshot.h"

enum {
    UNWIND_REGISTERS = MACHINE_REGISTERS, /* by DWARF number; the last is the instruction pointer */
    UNWIND_MAX_FRAMES = 128,
};

struct stack_copy {
    uint64_t registers[UNWIND_REGISTERS];
    const uint8_t *bytes; /* from the stack pointer up */
    size_t size;
    struct trampoline_lookup trampoline_lookup;
};

struct raw_frame {
    /* In the process; a return address in all but the innermost frame. Code that a signal has
     * interrupted gets its address plus one, so that it reads like a return address. */
    uint64_t pc;
    uint64_t frame;         /* where this function's return address is stored; 0 if unknown */
    uint64_t stack_pointer; /* the low end of its part of the stack */
    bool guessed;           /* `frame` may be wrong, or callers may be missing after it */
};

/* Caches unwind rules and frames for the images of one cache. It belongs to one thread. */
struct unwinder;

/* Frames and their strings are allocated in `arena`, once for each address in a file. */
struct unwinder *unwinder_create(struct arena *arena);
void unwinder_destroy(struct unwinder *unwinder);
/* Where its frames of generated code come from. */
struct generated_frames *unwinder_generated(struct unwinder *unwinder);

/* Fills `frames`, innermost first, and returns their number. `complete`, which may be NULL, tells
 * whether the outermost frame was reached. */
size_t unwind(struct unwinder *unwinder, const struct space *space, const struct stack_copy *copy,
              struct raw_frame *frames, size_t capacity, bool *complete);

/* The name of the file's function at `pc`, or NULL. This reads no debug information. */
const char *unwinder_function(struct unwinder *unwinder, const struct space *space, uint64_t pc,
                              bool is_return_address);
/* The function, module and source line of `pc`. For a return address, those of the call. */
const struct frame *unwinder_describe(struct unwinder *unwinder, const struct space *space,
                                      uint64_t pc, bool is_return_address);
/* The same, with a frame for each inlined call, innermost first. Empty if that cannot be told. */
struct stack unwinder_describe_inlined(struct unwinder *unwinder, const struct space *space,
                                       uint64_t pc, bool is_return_address);
