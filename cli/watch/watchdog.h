/*
 * The watchdog acts on stuck calls and on rows over a limit: it saves the snapshot as evidence,
 * says so, and then runs the user's command. The session decides which calls are stuck.
 */
#pragma once

#include "cli/common/notifier.h"
#include "cli/rules/profile.h"

struct watchdog_options {
    const char *on_stuck, *on_limit; /* shell commands, or NULL */
    const char *evidence_folder;     /* NULL for the current one */
    int64_t cooldown_ns;             /* the least time between two starts of one command */
    bool ascii;
};

struct watchdog;

/* It follows later changes to the limits of `profile`. All three arguments outlive it. */
struct watchdog *watchdog_create(const struct watchdog_options *options,
                                 const struct profile *profile, struct notifier *notifier);
void watchdog_destroy(struct watchdog *watchdog);

/* Give it every snapshot. Limits are checked on those that end an interval. */
void watchdog_inspect(struct watchdog *watchdog, const struct snapshot *snapshot,
                      bool ends_interval);
/* The target has been replaced: its successor is judged by its own calls. */
void watchdog_start_afresh(struct watchdog *watchdog);
/* Call it before each poll. Returns when to call it again, or INT64_MAX. It sets *wants_snapshot
 * when a command is due: a call must be seen to be stuck still, just before its command runs. */
int64_t watchdog_tend(struct watchdog *watchdog, bool *wants_snapshot);
