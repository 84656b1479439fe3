/*
 * Tells the user that slow work is going on, from any thread. Like standard error, there is one
 * such channel for the process. Work that ends soon is never mentioned.
 */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

/* One piece of work. Zeroed is ready for use. */
struct progress {
    int64_t due_ns;
    bool is_slow;
    const atomic_bool *is_cancelled; /* or NULL */
};

/* Call it often: it passes on about one text a second. False if the work should be given up. */
bool progress_report(struct progress *progress, const char *format, ...) PRINTF_LIKE(2);
/* Passes a text on at once. */
void progress_tell(const char *format, ...) PRINTF_LIKE(1);

/* `show` is called on the working thread, and must not block. NULL ends the listening. */
void progress_listen(void (*show)(void *context, const char *text), void *context);
/* The process has been asked to end, so slow work should be given up. This cannot be undone. */
void progress_interrupt(void);
bool progress_is_interrupted(void);
