#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void set(struct error *error, enum error_kind kind,
                                                      const char *format, va_list arguments)
{
    if (!error)
        return;
    error->kind = kind;
    error->code = 0;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

static void append_cause(struct error *error, const char *cause)
{
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %.1000s", cause);
}

bool error_fail(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    return false;
}

bool error_usage(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(error, ERROR_USAGE, format, arguments);
    va_end(arguments);
    return false;
}

bool error_system(struct error *error, int code, const char *format, ...)
{
    if (!error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    set(error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    char buffer[128];
    append_cause(error, strerror_r(code, buffer, sizeof buffer));
    error->code = code;
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return false;
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    set(error, cause.kind, format, arguments);
    va_end(arguments);
    append_cause(error, cause.message);
    error->code = cause.code;
    return false;
}
