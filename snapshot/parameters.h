/* What can be captured at a function, for choosing from. Immutable, like a snapshot. */
#pragma once

#include "snapshot/snapshot.h"

/* A parameter, the result, or a member of one of those. */
struct parameter {
    const char *name;     /* "customer", "[0]" or "return" */
    const char *path;     /* "order.customer": as it is typed in --fields, and the field's name */
    const char *type;     /* as in the source */
    enum value_kind kind; /* of the field; VALUE_UNREADABLE if it is no single value, as a struct */
    bool has_members;
    const char *missing; /* why it would be null, or NULL */
};

struct parameters {
    const struct parameter *items;
    size_t count;
};

struct enumerator {
    const char *name;
    uint64_t number; /* as the field's number holds it */
};

struct enumerators {
    const struct enumerator *items;
    size_t count;
};
