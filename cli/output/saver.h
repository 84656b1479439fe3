/*
 * Saves snapshots in the background and tells the user how it went. It writes one at a time, so
 * that an older snapshot never replaces a newer one.
 */
#pragma once

#include "cli/common/jobs.h"
#include "cli/common/notifier.h"

enum destination {
    TO_OUTPUT,
    TO_NEW_FILE, /* in the current folder */
    DESTINATION_COUNT,
};

/* Set the members above the gap, and zero the rest. */
struct saver {
    struct jobs *jobs;
    struct notifier *notifier;
    const char *output; /* the path for TO_OUTPUT */

    const struct snapshot *waiting[DESTINATION_COUNT];
    bool busy;
};

/* `snapshot` takes the place of one that is still waiting to go to the same destination. */
void saver_add(struct saver *saver, enum destination destination, const struct snapshot *snapshot);
/* Waits until all are written. Other jobs that end meanwhile are collected too. */
void saver_finish(struct saver *saver);
