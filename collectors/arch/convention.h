/* Calling conventions: where they put each parameter and result, going by its type alone. */
#pragma once

#include "collectors/arch/location.h"

enum convention_kind {
    CONVENTION_C,
    CONVENTION_GO,
};

enum scalar_kind {
    SCALAR_INTEGER, /* or a pointer */
    SCALAR_REAL,
    SCALAR_LONG_REAL,
};

struct scalar {
    enum scalar_kind kind;
    uint32_t offset, size;
};

/* What a convention needs to know of a type. */
struct type_layout {
    uint32_t size, alignment;
    struct scalar items[LOCATION_MAX_PIECES]; /* the scalars that it is made of */
    size_t count;
    bool has_more_scalars;
    bool has_array;   /* of more than one item */
    bool is_packed;   /* a member is not aligned */
    bool has_address; /* a C++ class that may not be copied as bytes, so it is passed by address */
};

/* What has been handed out so far. Start with only `kind` set. */
struct convention {
    enum convention_kind kind;
    unsigned integers, reals;
    uint64_t stack_bytes;
};

/* Places the next parameter. */
struct location convention_parameter(struct convention *convention, const struct type_layout *type);
/* Places a result, as of the `ret`. For C this comes before the parameters, since a large result
 * takes a register from them. Go's results come after its parameters and convention_end_parameters.
 */
struct location convention_result(struct convention *convention, const struct type_layout *type);
void convention_end_parameters(struct convention *convention);

/* Which of the registers for integer arguments this is, from 0; -1 if it is none. */
int convention_argument_index(enum convention_kind kind, int register_number);
