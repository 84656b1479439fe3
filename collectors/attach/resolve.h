/*
 * Applying the rules to a process. First they are matched, which needs no kernel program and tells
 * how large that must be. Then rows are made for what they found.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/attach/rules.h"

/* One function or event, with all that the rules say of it. */
struct finding {
    struct match match;
    struct probe_rule settings;
    bool selected; /* for its own sake, and not only as a point of a span */
    VEC(const struct rule *) points;
};

struct findings {
    const struct space *space;
    pid_t pid;
    VEC(struct finding *) all;
    struct table by_address;
    bool has_new_files;       /* no earlier process had this set of them */
    struct error wrong_field; /* a path that none of its functions has */
    struct plan_ahead *ahead; /* or NULL */
};

/* Matches each rule against the files of `findings->space` that it has not met before. */
void resolve_match(struct probes *probes, struct findings *findings);
/* Adds one function, as if a rule had named it. `name` may be NULL. */
void resolve_pick(struct findings *findings, struct instance instance, const char *name);
/* Makes their rows, which are placed once the links are refreshed. Goes on after a failure, and
 * reports the first. */
bool resolve_make_rows(struct probes *probes, const struct findings *findings, struct error *error);
void findings_finish(struct findings *findings);

/* Says why a rule matches nothing in this process. */
void resolve_explain(struct probes *probes, const struct rule *rule, const struct space *space,
                     pid_t pid, struct error *error);
/* Whether the rule names a module that the process has not loaded. */
bool resolve_awaits_module(struct probes *probes, const struct rule *rule,
                           const struct space *space, pid_t pid);
