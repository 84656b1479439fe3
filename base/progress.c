#include "base/progress.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define QUIET_NS (700 * NS_PER_MS)

static struct {
    pthread_mutex_t lock;
    void (*show)(void *context, const char *text);
    void *context;
    atomic_bool is_interrupted;
} channel = {.lock = PTHREAD_MUTEX_INITIALIZER};

__attribute__((format(printf, 1, 0))) static void pass_on(const char *format, va_list list)
{
    char text[512];
    vsnprintf(text, sizeof text, format, list);
    pthread_mutex_lock(&channel.lock);
    if (channel.show)
        channel.show(channel.context, text);
    pthread_mutex_unlock(&channel.lock);
}

bool progress_report(struct progress *progress, const char *format, ...)
{
    int64_t now_ns = clock_monotonic_ns();
    if (!progress->due_ns)
        progress->due_ns = now_ns + QUIET_NS;
    if (now_ns >= progress->due_ns) {
        progress->due_ns = now_ns + NS_PER_S;
        progress->is_slow = true;
        va_list list;
        va_start(list, format);
        pass_on(format, list);
        va_end(list);
    }
    return !(channel.is_interrupted && progress->is_slow) &&
           !(progress->is_cancelled && *progress->is_cancelled);
}

void progress_tell(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    pass_on(format, list);
    va_end(list);
}

void progress_listen(void (*show)(void *context, const char *text), void *context)
{
    pthread_mutex_lock(&channel.lock);
    channel.show = show;
    channel.context = context;
    pthread_mutex_unlock(&channel.lock);
}

void progress_interrupt(void)
{
    channel.is_interrupted = true;
}

bool progress_is_interrupted(void)
{
    return channel.is_interrupted;
}
