/* A function's parameters and results, with their types and their locations. */
#pragma once

#include "base/bytes.h"
#include "collectors/arch/convention.h"
#include "collectors/arguments/code_point.h"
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
    bool is_by_entry;    /* a result whose location is in terms of the entry, and not the exit */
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
    bool is_clone;  /* GCC has made it from another, and may have changed what it takes */
    bool is_inside; /* a copy or a line: locations are in terms of the registers at `address` */
    const struct line_scope *line; /* NULL unless it is a line's */
    const struct arrival *arrival; /* see code_point.h; valid only while it is being located */
    bool is_variadic;
    bool is_coroutine; /* its parameters have their locations from the start */
    /* These two are set with the locations. */
    bool is_exported;          /* it may have callers that the compiler did not see */
    bool has_gaps;             /* it takes parameters that DWARF does not list */
    struct formals parameters; /* in the source's order */
    struct formals results;
    bool has_checked_result;
};

/* Without locations. For a line, the parameters are the variables in scope. See debug_info.h for
 * the errors. */
struct signature *signature_read(struct code_point point, struct error *error);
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
/* False if it is const, a reference or `this`, so that its value is always the one passed. */
bool formal_can_be_assigned(const struct signature *signature, const struct formal *formal);
/* A large number if its type is only declared. */
uint32_t formal_size(const struct formal *formal);
