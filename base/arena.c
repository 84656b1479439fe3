#include "base/arena.h"

#include "base/vec.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_BLOCK_BYTES = 320, /* holds a slow call with a short stack */
    LARGEST_BLOCK_BYTES = 64 * 1024,
};

struct block {
    struct block *next;
    uint64_t words[];
};

struct arena {
    atomic_size_t references;
    struct block *blocks;
    char *free_start;
    size_t free_bytes;
    size_t total_bytes;
    VEC(struct arena *) kept;
    uint64_t first_block[FIRST_BLOCK_BYTES / sizeof(uint64_t)];
};

struct arena *arena_create(void)
{
    /* Not calloc, which passes over the blocks that this thread has just freed. */
    struct arena *arena = xrealloc(NULL, 1, sizeof *arena);
    *arena = (struct arena){.free_start = (char *)arena->first_block,
                            .free_bytes = sizeof arena->first_block};
    atomic_init(&arena->references, 1);
    return arena;
}

struct arena *arena_retain(struct arena *arena)
{
    if (arena)
        atomic_fetch_add(&arena->references, 1);
    return arena;
}

void arena_release(struct arena *arena)
{
    if (!arena || atomic_fetch_sub(&arena->references, 1) != 1)
        return;
    vec_each(other, &arena->kept)
        arena_release(*other);
    vec_finish(&arena->kept);
    for (struct block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(arena);
}

void arena_keep(struct arena *arena, struct arena *other)
{
    if (other)
        vec_push(&arena->kept, arena_retain(other));
}

static char *add_block(struct arena *arena, size_t bytes)
{
    struct block *block = xcalloc(1, sizeof *block + bytes);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->total_bytes += bytes;
    return (char *)block->words;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        abort();
    bytes = (MAX(bytes, 1) + 7) & ~(size_t)7;
    if (bytes > arena->free_bytes) {
        size_t block_bytes =
            MIN(MAX(arena->total_bytes / 2, FIRST_BLOCK_BYTES), LARGEST_BLOCK_BYTES);
        if (bytes > block_bytes / 2)
            return add_block(arena, bytes);
        arena->free_start = add_block(arena, block_bytes);
        arena->free_bytes = block_bytes;
    }
    void *memory = arena->free_start;
    arena->free_start += bytes;
    arena->free_bytes -= bytes;
    return memory;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    return count ? memcpy(arena_alloc(arena, count, size), items, count * size) : NULL;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    length = strnlen(text, length);
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = arena_alloc(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
