/*
 * The user's rules, parsed. They are kept for the whole session, since they also apply to libraries
 * and processes that come later.
 */
#pragma once

#include "collectors/rows/live_row.h"
#include "collectors/symbols/match.h"

struct rule {
    struct probe probe;
    struct probe_rule settings;
    struct span *span; /* NULL unless it is a point of this span */
    struct span_point point;
    bool matched;
    struct table images_done; /* those in which it has matched */
};

struct found_point {
    const struct rule *rule;
    struct live_row *row;
};

struct span {
    struct span_rule settings;
    int last_index;
    struct live_row *row;            /* NULL until its first point has been found */
    VEC(struct found_point) waiting; /* points that were found before that */
};

struct rules {
    struct arena *arena; /* not owned */
    VEC(struct rule *) all;
    VEC(struct span *) spans;
    bool result_was_added;    /* to some row later on */
    struct table compared;    /* the names of fields that a row was split by later on */
    struct table spaces_done; /* sets of images to which all of the rules have been applied */
};

struct rules *rules_create(struct arena *arena);
void rules_destroy(struct rules *rules);

/* Adds all of the selection's rules, whose strings must last, or none. */
bool rules_add(struct rules *rules, const struct selection *selection, struct error *error);

/* For `spaces_done`. */
uint64_t rules_space_key(const struct space *space);

/* Whether it has to match something. */
bool rule_is_required(const struct rule *rule);
/* The first required rule that has matched nothing, or NULL. */
const struct rule *rules_unmatched(const struct rules *rules);
/* If no rule has matched, that is a failure even where all are optional. This is the one to blame:
 * the first point of a span, or else the first rule. Otherwise NULL. */
const struct rule *rules_all_unmatched(const struct rules *rules);
/* Whether values of the field with this name are compared: by `--by`, or as a span's key. */
bool rules_compare_field(const struct rules *rules, const char *name);
void rules_add_compared(struct rules *rules, const char *name);

/* A copy that shares nothing with `selection`, in an arena of its own. */
struct selection selection_copy(const struct selection *selection);
void selection_copy_finish(struct selection *copy);
