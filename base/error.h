/*
 * The one way of reporting a failure. A function that can fail takes a `struct error *` last and
 * returns false or NULL. The message is for the user: what failed, why, and what to do, in one or
 * two lines. It may hold untrusted names, so it is cleaned where it is shown.
 */
#pragma once

#include <stdbool.h>

/* The values are the exit statuses. */
enum error_kind {
    ERROR_NONE = 0,
    ERROR_FAILED = 1, /* could not do it */
    ERROR_USAGE = 2,  /* bad usage or a bad input file */
};

struct error {
    enum error_kind kind;
    int code; /* the errno behind it, or 0 */
    char message[1024];
};

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Each of these accepts a NULL `error` and returns false, for `return error_fail(...)`. */
bool error_fail(struct error *error, const char *format, ...) PRINTF_LIKE(2);
bool error_usage(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Like error_fail, followed by ": " and the text of the errno `code`. */
bool error_system(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
/* Puts "CONTEXT: " before the message that `error` already holds. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
