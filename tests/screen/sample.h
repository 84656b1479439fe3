/* A made-up server with something to show in every view, the same on every run. */
#pragma once

#include "snapshot/catalog.h"

enum {
    SAMPLE_STUCK_AFTER_S = 30
};

enum sample_row {
    SAMPLE_GET = 1,
    SAMPLE_REQUEST,
    SAMPLE_SYNC,   /* stuck */
    SAMPLE_READ,   /* split by descriptor */
    SAMPLE_MALLOC, /* sampled, and near the floor */
    SAMPLE_TEMPLATE,
    SAMPLE_UNCALLED,
    SAMPLE_SPAN,
    SAMPLE_HIT,
    SAMPLE_MISS,
};

/*
 * The snapshot one second after `before`, or the first if that is NULL. Unless `name` is NULL, it
 * is in every text that a target could choose. The caller may change the result, and releases it.
 */
struct snapshot *sample_next(const struct snapshot *before, const char *name);

/* The caller releases the arena of each. */
struct catalog *sample_catalog(const char *const *names, size_t count);
struct process_list *sample_processes(const char *name);
