/*
 * Having the runtime give Start and Stop events their activity ids. That takes a keyword of the
 * task library's source, which while it is enabled makes every `await` twice as dear. The ids stay
 * on once they are, so it is enabled only until it has taken effect in each process.
 */
#pragma once

#include "collectors/runtimes/dotnet/feeds.h"

/* Set `target` and `feeds`, and zero the rest. */
struct activity_ids {
    struct target *target;
    struct feeds *feeds;
    struct feed *feed; /* NULL unless ids are wanted */
    struct table by_pid;
};

void activity_ids_finish(struct activity_ids *ids);
void activity_ids_want(struct activity_ids *ids);
/* Enables or disables that source, as the processes need. Returns whether one still does. */
bool activity_ids_review(struct activity_ids *ids);

/* Whether they had been asked for in the process by then. */
bool activity_ids_were_on(const struct activity_ids *ids, pid_t pid, int64_t at_ns);
/* The process had that source by then, as it has once a Start event has been written. */
void activity_ids_confirm(struct activity_ids *ids, pid_t pid, int64_t at_ns);
void activity_ids_forget(struct activity_ids *ids, pid_t pid);
