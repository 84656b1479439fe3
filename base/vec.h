/*
 * A growable array. `VEC(int) numbers = {0};` is empty; `struct numbers VEC_OF(int);` names the
 * type. A push may move the items. The macros evaluate `vec` more than once.
 */
#pragma once

#include "base/memory.h"

#include <stdlib.h>

#define VEC_OF(type)             \
    {                            \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }
#define VEC(type) struct VEC_OF(type)

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_push(vec, ...)                                                              \
    do {                                                                                \
        if ((vec)->count == (vec)->capacity) {                                          \
            (vec)->capacity = (vec)->capacity ? (vec)->capacity * 2 : 4;                \
            (vec)->items = xrealloc((vec)->items, (vec)->capacity, vec_item_size(vec)); \
        }                                                                               \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                     \
        (vec)->count++;                                                                 \
    } while (0)

/* Removes an item by moving the last one into its place. */
#define vec_swap_remove(vec, index) ((vec)->items[index] = (vec)->items[--(vec)->count])

#define vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare) : (void)0)

#define vec_finish(vec) \
    (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* Declares `item`, a pointer to each item in turn. The body must not push to `vec`. */
#define vec_each(item, vec)                                \
    for (__typeof__((vec)->items + 0) item = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
