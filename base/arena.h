/*
 * A reference-counted region: what is allocated in it lives until the last reference goes. An
 * arena can keep others alive, which lets immutable values share their parts without copying.
 * One thread allocates; any thread may read finished values, retain and release.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct arena;

struct arena *arena_create(void);
struct arena *arena_retain(struct arena *arena);
void arena_release(struct arena *arena);
/* `other` lives at least as long as `arena`. Cycles leak. */
void arena_keep(struct arena *arena, struct arena *other);

/* Zeroed memory, aligned for 64-bit values. Never NULL. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
/* NULL gives NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

#define arena_new(arena, type, count) ((__typeof__(type) *)arena_alloc(arena, count, sizeof(type)))
/* A copy of the items of a VEC. */
#define arena_copy_vec(arena, vec) \
    arena_copy(arena, (vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)))
