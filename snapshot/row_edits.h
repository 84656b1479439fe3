/* Changing what a row captures while it counts: what can be chosen from, and what was chosen. */
#pragma once

#include "snapshot/parameters.h"
#include "snapshot/splits.h"

/* One level of a row's tree of parameters. Immutable; it lives in its arena. */
struct parameter_listing {
    struct arena *arena;
    uint32_t row_id;
    const char *path; /* whose members these are; "" for the parameters themselves */
    struct parameters parameters;
    const char *problem;         /* why the source's names are not known, or NULL */
    LIST(const char *) captured; /* the names of the row's fields */
};

enum row_edit_kind {
    EDIT_CAPTURE,
    EDIT_DROP,   /* stop capturing */
    EDIT_SPLIT,  /* an empty `text` ends the split */
    EDIT_FILTER, /* `text` is the condition; an empty one ends the filter */
};

struct row_edit {
    enum row_edit_kind kind;
    uint32_t row_id;
    const char *text; /* a parameter's path */
    enum split_form form;
};
