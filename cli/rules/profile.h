/*
 * A profile is all that a preset can say: what to probe, the limits to watch, and how to measure.
 * The command line builds one too, and presets are added to it.
 */
#pragma once

#include "collectors/plan/plan.h"
#include "collectors/rows/selection.h"
#include "collectors/symbols/match.h"
#include "snapshot/catalog.h"

/* "p99>5ms". */
struct limit {
    const char *subject;   /* a PROBE or a span's name; NULL for every row */
    const char *statistic; /* "mean", "p50", "p90", "p99" or "p999" */
    double quantile;       /* 0 for the mean */
    int64_t above_ns;
};

/* Zero means "not said" for each of these. */
struct tuning {
    int64_t interval_ns;
    double max_overhead; /* a share; negative for no guard */
    bool has_returns;
    enum plan_returns returns;
};

struct profile {
    struct selection selection; /* its arena holds the strings of the limits too */
    VEC(struct limit) limits;
    struct tuning tuning;
};

/* Which of a preset's events are wanted. Zeroed lets all through. */
struct event_filter {
    const char *level;           /* this level and the graver ones */
    LIST(const char *) keywords; /* any of these */
};

void profile_init(struct profile *profile);
void profile_finish(struct profile *profile);
/* Adds `other`, which overrides what is there. `filter` may be NULL. */
void profile_merge(struct profile *profile, const struct profile *other,
                   const struct event_filter *filter);
bool profile_is_empty(const struct profile *profile);
/* Whether any call can count as stuck. */
bool profile_watches_calls(const struct profile *profile);

struct span_rule *profile_find_span(const struct profile *profile, const char *name);
/* Adds a span with no points yet, and returns it; NULL if the name is taken. */
struct span_rule *profile_add_span(struct profile *profile, const char *name, struct error *error);
/* `text` is "p99>5ms". */
bool profile_add_limit(struct profile *profile, const char *subject, const char *text,
                       struct error *error);
/* Checks that some rule captures the field that a split, measure or span key names. */
bool profile_check_field(const struct profile *profile, const char *name, struct error *error);

/* `name` is "interval", "max-overhead" or "returns". */
bool tuning_set(struct tuning *tuning, const char *name, const char *value, struct error *error);
/* Takes over what `other` says. */
void tuning_merge(struct tuning *tuning, const struct tuning *other);
/* What tuning_set reads as `returns`. */
const char *tuning_returns_name(enum plan_returns returns);
/* Gives the level's name in lower case. */
bool event_level_parse(const char *text, const char **level, struct error *error);

/* Matching by names alone, for what has already been found. They know no aliases. */
bool probe_names(const struct probe *probe, const char *name, const char *module);
bool probe_names_entry(const struct probe *probe, const struct catalog_entry *entry);
bool probe_names_row(const struct probe *probe, const struct row *row);
