/*
 * The sum of two rows or events, for merge.c. Results point into `arena` and into both arguments.
 * `a` is an earlier result, or NULL for the first. Lists are kept in an order that their content
 * decides, and what is cut from their ends could never have returned.
 */
#pragma once

#include "snapshot/shape.h"

struct texts {
    const char *const *items;
    size_t count;
};

/* Their sorted union, up to a limit. */
struct texts texts_add(struct arena *arena, struct texts a, struct texts b);
#define TEXTS_ADD(arena, sum, a, b)                                                  \
    do {                                                                             \
        struct texts united = texts_add(arena, (struct texts){(a).items, (a).count}, \
                                        (struct texts){(b).items, (b).count});       \
        (sum).items = united.items;                                                  \
        (sum).count = united.count;                                                  \
    } while (0)

/* `b` belongs to `snapshot`; its slow calls get `origin`. */
struct row row_add(struct arena *arena, const struct row *a, const struct row *b,
                   const struct snapshot *snapshot, const char *origin);
/* `b` belongs to a snapshot that ran for `elapsed_ns`. */
struct event event_add(struct arena *arena, const struct event *a, const struct event *b,
                       int64_t elapsed_ns);

/* False if one of its sums has stopped at INT64_MAX. */
bool row_fits(const struct row *row);
bool event_fits(const struct event *event);
