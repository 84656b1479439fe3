/* A row lists the values of its `--by` field that weigh the most. Which those are can change. */
#pragma once

#include "snapshot/snapshot.h"

enum {
    SPLITS_KEPT = 64
};

/* What a field's values are turned into, before the calls are split by them. */
enum split_form {
    SPLIT_BY_VALUE,
    SPLIT_BY_SQL,  /* see snapshot/sql_shape.h */
    SPLIT_BY_PATH, /* of a descriptor: its file's path, or its socket's peer */
};

struct splits {
    const struct split *items;
    size_t count;
    const char *field; /* or NULL */
};

/* The splits of a row or an event, which may be NULL. */
#define SPLITS_OF(owner)                                                                \
    ((owner) ? (struct splits){(owner)->by.items, (owner)->by.count, (owner)->by_field} \
             : (struct splits){0})

/* FIELD, sql(FIELD) or path(FIELD): what `--by` takes, and a row's `by_field`. NULL for NULL. */
const char *split_name(struct arena *arena, const char *field, enum split_form form);
/* The reverse: gives the field. */
const char *split_name_parse(struct arena *arena, const char *name, enum split_form *form);

/* The time of the calls in nanoseconds. One without a time, such as an event, weighs 1. */
int64_t split_weight(const struct figures *figures);

/* The calls of `split`, one of `all`, that no list has had under another name. Unlike its figures,
 * these never go down. */
struct figures split_as_counter(struct arena *arena, const struct split *split, struct splits all);

/* What to take off `split`, one of `now`, to get its calls since the list was `before`. It allows
 * for values that have come out of "(other)" or gone into it. NULL for nothing. */
const struct figures *split_baseline(struct arena *arena, const struct split *split,
                                     struct splits now, struct splits before);
