/*
 * Times the methods of .NET processes.
 *
 * 1. Rules are matched against the files of a process's assemblies, which touches nothing.
 * 2. If a method matches and the user has agreed, the agent is loaded: agent_loading.h.
 * 3. The agent lists the modules, as they are loaded: modules.h.
 * 4. Each method that matches gets a row, and new IL that calls the agent: method_rows.h.
 * 5. The agent counts and times the calls, and recorded/ reads them.
 *
 * It shares its rules with attach/, since a PROBE does not say whether it names a method. For all
 * else it is a monitor.
 */
#pragma once

#include "collectors/attach/rules.h"
#include "collectors/runtimes/monitor.h"
#include "collectors/why/explainer.h"

struct managed_handles {
    struct target *target;
    struct live_rows *live_rows;
    struct rules *rules;
    struct explainer *explainer;
    struct monitor_handles *monitor;
    bool may_load_agent;
    bool may_ask;     /* the user, with a REPORT_QUESTION, in place of a failure */
    bool is_starting; /* the first processes have not run yet */
};

/* Its `destroy` ends it. */
extern const struct monitor_type managed_monitor;

struct managed *managed_create(const struct managed_handles *handles);
void managed_allow_agent(struct managed *managed);

/* Marks the rules that match a method. It fails if that takes consent, which is not there. */
bool managed_match(struct managed *managed, struct error *error);
/* Whether the rule has an ASSEMBLY: without wildcards, and that is loaded. */
bool managed_has_assembly(const struct managed *managed, const struct rule *rule);
/* For a rule that matches nothing: replaces the error if it was most likely meant for a method. */
void managed_explain(struct managed *managed, const struct rule *rule, struct error *error);
/* Returns once the methods that match are probed. */
bool managed_apply(struct managed *managed, struct error *error);

/* Adds to a snapshot that has its other functions and its tree, but not yet its threads. */
void managed_collect(struct managed *managed, struct snapshot *snapshot);
