/* A function's parameters and results, with their types and their locations. */
#pragma once

#include "base/bytes.h"
#include "collectors/arch/convention.h"
#include "collectors/arguments/type_names.h"

enum {
    SIGNATURE_MAX_FORMALS = 128
};

/* A parameter or a result. */
struct formal {
    const char *name; /* "" if it has none */
    Dwarf_Die type;
    Dwarf_Die entry; /* that tells where it is in this copy of the function; or zeroed */
    struct location location;
    const char *missing; /* why a part that the location lacks cannot be read */
};

struct formals VEC_OF(struct formal);

struct signature {
    struct type_reader reader;
    struct arena *arena;
    uint64_t address;
    Dwarf_Die function;
    enum language language;
    bool is_from_gcc;
    bool is_clone;   /* GCC has made it from another, and may have changed what it takes */
    bool is_inlined; /* its locations are in terms of the registers at `address` itself */
    bool
        is_exported; /* set with the locations: it may have callers that the compiler did not see */
    bool is_variadic;
    bool has_gaps;     /* set with the locations: it takes parameters that DWARF does not list */
    bool is_coroutine; /* its parameters have their locations from the start */
    struct formals parameters; /* in the source's order */
    struct formals results;
    bool has_checked_result;
};

/* Of the function that starts at `address`, without locations. See debug_info.h for the errors. */
struct signature *signature_read(struct image *image, uint64_t address, struct error *error);
/* Of a DW_TAG_inlined_subroutine, which is entered at `address`. */
struct signature *signature_read_inlined(struct image *image, uint64_t address, Dwarf_Die copy);
void signature_destroy(struct signature *signature);

/* "(const Order &order, int count) -> bool". It lasts as long as the signature. */
const char *signature_text(struct signature *signature);

/* coroutine_formals.c: in C++, locates the ramp's `parameters`. In Rust, also lists them. */
struct coroutine;
void coroutine_formals(struct type_reader *reader, const struct coroutine *coroutine,
                       struct formals *parameters);

enum convention_kind signature_convention(const struct signature *signature);
/* The code of its file from `address` on. */
struct bytes signature_code(const struct signature *signature, uint64_t address);
/* A large number if its type is only declared. */
uint32_t formal_size(const struct formal *formal);
