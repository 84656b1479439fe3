/*
 * The user's commands, run by the shell without waiting for them. Each gets a session of its own
 * and nothing of perfdash's, so that a server which it starts can live on. Its output goes to a
 * file, of which the first lines are shown when it ends.
 */
#pragma once

#include "cli/common/notifier.h"

#include <sys/resource.h>

enum {
    HOOKS_MAX_RUNNING = 32
};

struct hook;

struct hooks {
    struct notifier *notifier;
    VEC(struct hook *) running;
    struct rlimit open_files, locked_memory;
};

/* Call it before attaching, which raises resource limits. */
void hooks_init(struct hooks *hooks, struct notifier *notifier);
/* Gives commands that have just started a moment to end, and leaves the others running. */
void hooks_finish(struct hooks *hooks);

/* `label` is static. `variables` holds "NAME=value" strings and ends with NULL. */
void hooks_start(struct hooks *hooks, const char *label, const char *command,
                 const char *const *variables);
/* Reports those that have ended or are slow to. Returns when to ask again, or INT64_MAX; ask on
 * SIGCHLD too. */
int64_t hooks_check(struct hooks *hooks);
