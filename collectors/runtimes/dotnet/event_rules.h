/* The user's rules for `event:PROVIDER:NAME`, and what they say of a name. */
#pragma once

#include "collectors/rows/selection.h"
#include "collectors/runtimes/dotnet/eventpipe.h"

struct event_rule {
    struct probe_rule settings;
    const char *pattern, *provider_pattern; /* globs of "PROVIDER:NAME" and of its first half */
    const struct span_rule *span;           /* NULL unless it is a point of this span */
    struct span_point point;
    bool matched;
};

struct event_rules {
    struct arena *arena; /* not owned */
    VEC(struct event_rule) all;
    enum trace_level level;      /* the least grave that is wanted of an EventSource */
    LIST(const char *) keywords; /* any of these; none for all */
};

bool event_rules_take(const char *probe);
bool event_rules_add(struct event_rules *rules, const struct selection *selection,
                     struct error *error);

/* The keywords to enable: all, unless they were given as numbers. */
uint64_t event_rules_keywords(const struct event_rules *rules);
/* Whether a rule gives the event a keyword that is wanted, as a preset can. */
bool event_rules_give_keyword(const struct event_rules *rules, const char *name);

/* Whether it makes rows, and does not only describe them. */
bool event_rule_selects(const struct event_rule *rule);
bool event_rule_is_required(const struct event_rule *rule);
bool pattern_is_literal(const char *pattern);

/* Adds what the rules that match `name` say to `*settings`. Returns whether one selects it. */
bool event_rules_apply(struct event_rules *rules, const char *name, struct probe_rule *settings);

/* "PROVIDER:NAME". One that starts or stops an activity ends in Start or Stop. The caller frees it.
 */
char *event_full_name(const struct trace_type *type);
/* The length of `name` without that ending. */
size_t event_task_length(const char *name, uint8_t opcode);
const char *event_level_name(uint32_t level);
const char *event_opcode_name(uint8_t opcode, struct arena *arena);
