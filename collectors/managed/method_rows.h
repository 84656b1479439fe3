/* From the user's rules to rows, and to probes in the methods of a process that has the agent. */
#pragma once

#include "collectors/managed/state.h"

/* Whether a rule may mean a method. One word that a C function answers to does not. */
bool rule_may_name_methods(const struct rule *rule);

/* Applies each rule to each module that it has not met. It fails if a method should have been
 * probed and none could be. */
bool method_rows_update(struct managed_rows *rows, struct managed_process *process,
                        struct error *error);

struct placed_method {
    struct managed_module *module;
    struct method method;
};

struct placed_methods VEC_OF(struct placed_method);

/* The methods that a row has in the process: one for each time that its assembly is loaded. */
struct placed_methods method_rows_find(const struct managed_process *process, uint32_t id);
/* Probes them anew, after the row's rule has been edited. */
bool method_rows_renew(struct managed_rows *rows, struct managed_process *process, uint32_t id,
                       struct error *error);
/* Gives them their own code back. */
void method_rows_restore(struct managed_process *process, uint32_t id);
/* Notes the methods that the runtime could not compile again. */
void method_rows_take_errors(struct managed_rows *rows, struct managed_process *process);
