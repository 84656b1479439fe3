/*
 * C++20 coroutines and Rust's async functions. The compiler turns each into a state machine: an
 * *object* that holds the call's state, and several functions. The *ramp* makes the object, the
 * *resume* function runs it up to its next suspension, and *destroyers* drop it. One call, as its
 * author sees it, is all the resumptions of one object.
 *
 * Results live as long as the image.
 */
#pragma once

#include "collectors/symbols/image.h"

#include <elfutils/libdw.h>

struct match;
struct search;
struct snippet;
struct snippets;

enum {
    RUST_FIRST_AWAIT = 3, /* the states before it are new, returned and panicked */
};

enum coroutine_compiler {
    COROUTINE_GCC,
    COROUTINE_CLANG,
    COROUTINE_RUSTC,
};

/* What DWARF says of the object. */
struct coroutine_frame {
    uint32_t state_offset; /* of the number of the place at which it is suspended */
    uint8_t state_bytes;
    uint8_t argument;       /* the resume function's, from 0, that points to the object */
    bool is_lazy;           /* its body is known to wait for its first resumption */
    bool is_eager;          /* or to start in the ramp */
    bool is_block;          /* an async block, and no async function */
    const int *await_lines; /* by state; 0 where there is none */
    size_t await_line_count;
    Dwarf_Die parameters; /* the struct that holds them at the first resumption; or zeroed */
    Dwarf_Die object;     /* its type, in Rust */
};

struct coroutine {
    enum coroutine_compiler compiler;
    const char *name;            /* as in the source */
    const char *symbol;          /* the ramp's in C++, and the resume function's in Rust */
    const char *frame_name;      /* the resume function's, as stacks show it */
    uint64_t resume;             /* 0 for inlined copies */
    uint64_t ramp;               /* 0 if it was inlined everywhere, and in Rust */
    struct addresses destroyers; /* in C++ */
    struct coroutine_frame frame;
    const char *doubt; /* why its resumptions cannot be joined into calls, or NULL */
};

/* The coroutine whose resume function starts at `address`, or NULL. */
const struct coroutine *coroutine_at(struct image *image, uint64_t address);
/* The same, also for its ramp and its destroyers in C++. */
const struct coroutine *coroutine_of_part(struct image *image, uint64_t address);
/* The async function or block whose body these are inlined copies of, or NULL. */
const struct coroutine *coroutine_of_copies(struct image *image, const struct snippets *copies);
/* The one whose calls a match stands for, or NULL. */
const struct coroutine *coroutine_of_match(const struct match *match);
/* Whether the match stands for whole calls, and has inlined copies of their body. */
bool coroutine_has_copies(const struct match *match);
/* In Rust the resume function is the first closure of the async function. This is that function's
 * name, for the caller to free, or NULL if the symbol is no such closure. */
char *closure_owner(const char *symbol);

/* coroutine_match.c: of the matches from `first` on, makes one of all those that are parts of one
 * coroutine. It also adds the async functions that fit the search by their names in the source. */
void coroutines_match(struct search *search, struct image *image, size_t first, bool seeks_copies);

/* coroutine_drops.c */

/* A place where an object is dropped, and at which it is at a register plus `offset`. */
struct coroutine_drop {
    uint64_t function;
    uint64_t address; /* 0 for the function's entry */
    int base;         /* by its DWARF number */
    int64_t offset;
};

struct coroutine_drops VEC_OF(struct coroutine_drop);

/* The caller calls vec_finish. */
struct coroutine_drops coroutine_drops(struct image *image, const struct coroutine *coroutine);
/* The inlined functions among which it seeks those of Rust. */
const struct inlined_functions *coroutine_inlined_drops(struct image *image);

/* coroutine_copies.c */

/* Where an inlined copy's object is said to be, in the code from `start` to `end`. */
struct object_hint {
    uint64_t start, end;
    int base;        /* by its DWARF number */
    bool is_spilled; /* the word at `base` plus `slot` stands for `base` */
    uint64_t slot, displacement;
    uint32_t copy;
};

struct object_hints VEC_OF(struct object_hint);

/* Appends those of `copy`, under the number `index`. */
void coroutine_find_object(struct image *image, const struct snippet *copy, uint32_t index,
                           struct object_hints *hints);

/* coroutine_frame.c */

/* Fills `frame`. An error with the code ENOENT means that it is no coroutine. */
bool coroutine_read_frame(struct image *image, struct coroutine *coroutine, struct error *error);
/* The same from an inlined copy of a Rust body. */
bool coroutine_read_inlined_frame(struct image *image, Dwarf_Die copy,
                                  struct coroutine_frame *frame, struct error *error);
/* Whether an object of `outer` awaits one of `inner` at `offset` in it, directly or through other
 * async functions. Then that is dropped early only if the outer one is. */
bool coroutine_frame_awaits(const struct coroutine_frame *outer,
                            const struct coroutine_frame *inner, uint64_t offset);
/* Whether the entry is of the body of an async function or block, or of a copy of one. */
bool entry_is_async_body(Dwarf_Die entry);

/* coroutine_code.c: quick looks at a function's instructions. */

/* Whether it has Rust's check against resuming an async function that has ended. */
bool code_checks_resumption(struct image *image, const struct symbol *function);
bool code_calls(struct image *image, const struct symbol *function, uint64_t callee);
/* Whether it uses this argument before its first jump or call. */
bool code_starts_by_reading(struct image *image, const struct symbol *function, unsigned argument);

struct byte_load {
    uint64_t address, end; /* of the instruction */
    int base;
    int32_t displacement;
};

/* The next instruction before `end` that reads a byte at a register plus a number. Start with a
 * zeroed `load`. */
bool code_next_byte_load(struct image *image, uint64_t start, uint64_t end, struct byte_load *load);
