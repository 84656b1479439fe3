/*
 * Keeps a written snapshot within what the reader takes. Stacks are cut first, then the lists
 * inside rows, and last the top-level lists. Figures and histograms are never changed.
 */
#pragma once

#include "snapshot/shape.h"

/* The most items that are written of each kind of list. 0 is no limit. */
struct json_caps {
    size_t frames, inner_items, top_items;
};

/* The loosest caps with which the file has at most `limit_bytes` and meets the reader's other
 * limits. False if there are none. */
bool json_fit(const struct snapshot *snapshot, size_t limit_bytes, struct json_caps *caps);
/* The part of a list member of `owner` that is written. */
struct any_list json_capped_list(struct json_caps caps, const struct member *member,
                                 const void *owner);
/* What the caps leave out, or NULL for nothing. The caller frees it. */
char *json_caps_note(struct json_caps caps);
