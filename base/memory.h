/*
 * Allocation that cannot fail: out of memory ends perfdash, which leaves the target unharmed.
 * Sizes that come from untrusted input are bounded before they get here.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* Asks for memory that will soon be read. perfdash mostly sleeps, so nearly all that it reads has
 * left the caches, and misses that are asked for together take no longer than one. */
static inline void prefetch(const void *memory, size_t bytes)
{
    for (size_t offset = 0; memory && offset < bytes; offset += 64)
        __builtin_prefetch((const char *)memory + offset);
}

/* Zeroed memory for `count` items. Never NULL. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
