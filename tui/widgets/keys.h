/* The one table of keys. What a key does, the footer and the help all come from it. */
#pragma once

#include "tui/draw/action.h"

#include <stdbool.h>
#include <stddef.h>

enum key_group {
    KEYS_MOVING,
    KEYS_LOOKING,
    KEYS_PROBING,
    KEYS_SESSION,
    KEY_GROUP_COUNT,
};

enum key_need {
    NEEDS_NOTHING,
    NEEDS_TARGET, /* a running one */
    NEEDS_LOG,
};

struct binding {
    enum key_group group;
    int keys[4];
    struct request request;
    unsigned views; /* a bit for each view_id in which it holds */
    enum key_need need;
    const char *shown; /* the keys as the help lists them; NULL if another line covers them */
    const char *help;
    /* In the footer, unless `label` is NULL. The highest `priority` is the first to go. */
    const char *key, *label;
    int priority;
};

const struct binding *keys_table(size_t *count);
bool binding_holds_in(const struct binding *binding, enum view_id view);
/* NULL if the key means nothing in this view. */
const struct binding *keys_find(enum view_id view, int key);
const char *key_group_title(enum key_group group);
