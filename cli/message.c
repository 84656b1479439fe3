#include "cli/message.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void message_print(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    const char *prefix = "perfdash: ";
    for (const char *line = text; *line; prefix = "  ") {
        size_t length = strcspn(line, "\n");
        char *clean = text_clean(line, length);
        fprintf(stderr, "%s%s\n", prefix, clean);
        free(clean);
        line += length + (line[length] == '\n');
    }
}

struct message_name message_name(const char *name)
{
    struct message_name result;
    char *clean = text_clean(name, strnlen(name, sizeof result.text));
    snprintf(result.text, sizeof result.text, "%s", clean);
    free(clean);
    return result;
}
