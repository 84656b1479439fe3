/*
 * Binding a rule's fields to one function: each path gets its type from the function's debug
 * information, and `*` becomes its parameters. This comes before the plan, which has to keep intact
 * what the fields read.
 */
#pragma once

#include "collectors/arguments/code_point.h"
#include "collectors/attach/probes.h"

/* Adds a field for `name`, if that is a path and the rule lacks it. `name` may be NULL, and must
 * last. */
void fields_require(struct probe_rule *rule, const char *name, struct arena *arena);

/*
 * Binds the rules of many functions. A glob or an overloaded name matches functions with different
 * parameters, so a path is a mistake only if none of them has it. Zeroed is ready.
 */
struct binder {
    struct table bound;    /* by the address of a field's name */
    struct table failures; /* likewise: the first for each */
};

/* Also adds the field that the rule splits by. It can be repeated. A path that is wrong becomes a
 * field that is null. */
void binder_bind(struct binder *binder, struct probes *probes, struct code_point point,
                 struct probe_rule *rule);
/* Fails if there was such a mistake. It also frees what the binder holds. */
bool binder_finish(struct binder *binder, struct error *error);

/* For one function, with no verdict: what is wrong with a field is in its `missing`. */
void fields_bind(struct probes *probes, struct code_point point, struct probe_rule *rule);
