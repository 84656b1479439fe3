/*
 * What the MoveNext of an async method shows of its state machine. The state is -1 at the first
 * run. The *builder* makes the method's task, and is told of its end by SetResult or SetException.
 */
#pragma once

#include "collectors/assembly/il.h"
#include "collectors/assembly/methods.h"

#define STATE_MACHINE_NOWHERE UINT32_MAX

struct state_machine {
    uint32_t state, builder;            /* tokens of fields, as MoveNext may use them */
    uint32_t set_result, set_exception; /* the offsets of those calls, or STATE_MACHINE_NOWHERE */
    bool has_result;
    /* Task.Id's getter if this assembly defines it; otherwise the assembly that has Task. */
    uint32_t task_id_or_scope;
};

/* Whether, in this System.Private.CoreLib, each builder that is taken starts with the method's
 * task. A result may follow: the runtime puts a struct's references first, in their order. */
bool state_machine_builders_are_plain(const struct assembly *core);

/* The error is a clause such as "it is async void". */
bool state_machine_read(struct state_machine *machine, const struct method *method,
                        const struct il_body *body, struct error *error);
/* The field of the state machine that has this name, or 0 if MoveNext does not use it. */
uint32_t state_machine_field(const struct method *method, const struct il_body *body,
                             const char *name);
