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

/* Zeroed memory for `count` items. Never NULL. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
