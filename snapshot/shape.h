/*
 * The model described as data: for each struct, its members and their keys in a file. Writing,
 * reading, copying and comparing all walk these tables, so a member that is listed here cannot be
 * lost by one of them.
 */
#pragma once

#include "snapshot/estimate.h"
#include "snapshot/snapshot.h"

enum member_type {
    MEMBER_COUNT,           /* int64_t */
    MEMBER_INT,             /* int */
    MEMBER_ID,              /* uint32_t */
    MEMBER_ADDRESS,         /* uint64_t */
    MEMBER_REAL,            /* double */
    MEMBER_QUANTITY,        /* double, of either sign; NaN if unknown */
    MEMBER_FLAG,            /* bool */
    MEMBER_TIME,            /* int64_t, wall clock */
    MEMBER_CHOICE,          /* an enum or a bool, by `names` */
    MEMBER_TEXT,            /* const char *, never NULL */
    MEMBER_OPTIONAL_TEXT,   /* const char * */
    MEMBER_TEXTS,           /* LIST(const char *) */
    MEMBER_OBJECT,          /* a struct of `shape` */
    MEMBER_OPTIONAL_OBJECT, /* a pointer to one, or NULL */
    MEMBER_INLINE,          /* a struct of `shape`, with its keys among those of its owner */
    MEMBER_INLINE_FRAME,    /* const struct frame *, likewise */
    MEMBER_LIST,            /* a LIST of `shape` */
    MEMBER_POINTERS,        /* a LIST of pointers to `shape` */
    MEMBER_DEADLOCKS,       /* LIST(struct deadlock) */
    MEMBER_HISTOGRAM,       /* struct histogram */
    MEMBER_FIELDS,          /* struct fields */
    MEMBER_SPLIT_VALUE,     /* `other` and `value` of a struct split */
    MEMBER_POINTS,          /* the points of a history period */
    MEMBER_HISTORY,         /* const struct history * */
    MEMBER_LOSSES,          /* int64_t[LOSS_COUNT] */
    /* Not stored, but worked out for the convenience of scripts: */
    MEMBER_DERIVED_COUNT,
    MEMBER_DERIVED_REAL,
    MEMBER_DERIVED_FLAG,
    MEMBER_DERIVED_RANGE,
};

struct member {
    const char *key;
    enum member_type type;
    size_t offset, size;
    bool required; /* a file without it is refused */
    bool sparse;   /* left out of a file when it is zero, NULL or empty */
    int decimals;  /* of a time */
    const struct shape *shape;
    const char *const *names; /* ends with NULL */
    int64_t (*derive_count)(const void *owner);
    struct estimate (*derive_estimate)(const void *owner, const struct snapshot *snapshot);
    bool (*applies)(const void *owner); /* of a sparse member: when it is written, zero or not */
};

struct shape {
    size_t size;
    const struct member *items;
    size_t count;
};

extern const struct shape snapshot_shape, function_shape, span_shape, event_shape, figures_shape,
    step_shape, event_split_shape, slow_call_shape, open_call_shape, event_sample_shape,
    frame_shape, period_shape, counter_shape;

/* Any LIST, whatever its items. */
struct any_list {
    const void *items;
    size_t count;
};

struct any_list member_list(const struct member *member, const void *owner);
void member_set_list(const struct member *member, void *owner, struct any_list list);
/* An item of a MEMBER_LIST, or what an item of a MEMBER_POINTERS points to. */
const void *member_item(const struct member *member, struct any_list list, size_t index);
unsigned member_choice(const struct member *member, const void *owner);
void member_set_choice(const struct member *member, void *owner, unsigned choice);

/* The member of `owner`, as an lvalue of `type`. */
#define MEMBER_OF(type, member, owner) \
    (*(__typeof__(type) *)(void *)((char *)(owner) + (member)->offset))

/* Replaces all that `item` points to with copies in `arena`. Not for histories. */
void shape_detach(const struct shape *shape, void *item, struct arena *arena);
/* A total order of calls and events by their content. */
int shape_compare(const struct shape *shape, const void *a, const void *b);
