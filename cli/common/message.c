#include "cli/common/message.h"

#include "base/clock.h"
#include "base/stream.h"
#include "base/text.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BACKLOG_LIMIT_BYTES = 1 << 20,
    WAIT_AT_EXIT_MS = 300,
};

/* Global, as stderr is. */
static struct {
    pthread_mutex_t lock;
    int fd; /* -1 while messages wait for stderr */
    VEC(char) text;
    size_t dropped_lines;
} backlog = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

/* With the lock held. Takes over `line`. */
static void keep(char *line)
{
    for (const char *at = line; *at; at++)
        vec_push(&backlog.text, *at);
    free(line);
}

static bool flush(int wait_ms)
{
    pthread_mutex_lock(&backlog.lock);
    while (backlog.text.count > 0) {
        ssize_t count =
            stream_write_some(backlog.fd, backlog.text.items, backlog.text.count, wait_ms);
        size_t done = count < 0 ? backlog.text.count : (size_t)count;
        backlog.text.count -= done;
        memmove(backlog.text.items, backlog.text.items + done, backlog.text.count);
        if (count == 0 || wait_ms > 0)
            break;
    }
    if (backlog.dropped_lines && backlog.text.count < BACKLOG_LIMIT_BYTES) {
        keep(xprintf("perfdash: %zu lines of messages were dropped: standard error was not read\n",
                     backlog.dropped_lines));
        backlog.dropped_lines = 0;
    }
    bool empty = backlog.text.count == 0;
    pthread_mutex_unlock(&backlog.lock);
    return empty;
}

bool messages_flush(void)
{
    return flush(0);
}

static void flush_at_exit(void)
{
    int64_t end_ns = clock_monotonic_ns() + WAIT_AT_EXIT_MS * NS_PER_MS;
    while (!flush(WAIT_AT_EXIT_MS / 10) && clock_monotonic_ns() < end_ns)
        continue;
}

void messages_stop_waiting(void)
{
    if (backlog.fd < 0 && atexit(flush_at_exit) == 0)
        backlog.fd = stream_duplicate(STDERR_FILENO);
}

static void print_line(const char *prefix, const char *text)
{
    pthread_mutex_lock(&backlog.lock);
    if (backlog.fd < 0)
        fprintf(stderr, "%s%s\n", prefix, text);
    else if (backlog.text.count < BACKLOG_LIMIT_BYTES)
        keep(xprintf("%s%s\n", prefix, text));
    else
        backlog.dropped_lines++;
    pthread_mutex_unlock(&backlog.lock);
}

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
        print_line(prefix, clean);
        free(clean);
        line += length + (line[length] == '\n');
    }
    messages_flush();
}

struct message_name message_name(const char *name)
{
    struct message_name result;
    char *clean = text_clean(name, strnlen(name, sizeof result.text));
    snprintf(result.text, sizeof result.text, "%s", clean);
    free(clean);
    return result;
}
