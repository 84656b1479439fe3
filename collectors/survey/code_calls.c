#include "collectors/survey/code_calls.h"

#include "collectors/plan/plan.h"
#include "collectors/plan/snippets.h"
#include "collectors/survey/traits.h"
#include "collectors/symbols/ifunc.h"

void code_calls_finish(struct code_calls *calls)
{
    vec_finish(&calls->calls);
}

void code_calls_read(struct code_calls *calls, struct image *image, uint64_t address,
                     const struct snippets *copies)
{
    struct planner *planner = planner_create(image);
    struct callees targets = {0};
    calls->image = image;
    calls->has_pointer_calls = (copies ? plan_snippet_callees(planner, copies, &targets)
                                       : plan_callees(planner, address, &targets)) > 0;
    calls->calls.count = 0;
    vec_each(target, &targets)
        if (!target->import_slot &&
            !function_is_compiler_helper(image_symbol_at(image, target->address)))
            vec_push(&calls->calls, (struct code_call){image, *target});
    vec_each(target, &targets)
        if (target->import_slot)
            vec_push(&calls->calls, (struct code_call){NULL, *target});
    vec_finish(&targets);
    planner_destroy(planner);
}

/* An import that cannot be resolved, such as one that leads to the vDSO, is not tried again. */
static bool resolve(struct code_calls *calls, struct code_call *call,
                    const struct probe_lookup *lookup)
{
    pid_t pid = 0;
    const struct space *space = lookup->find_space(lookup->context, calls->image, &pid);
    struct image *image = NULL;
    if (space && import_resolve(space, pid, calls->image, call->target.import_slot, &image,
                                &call->target.address))
        call->image = image;
    else if (space)
        *call = (struct code_call){.image = calls->image};
    return call->image != NULL;
}

bool code_calls_are_probed(struct code_calls *calls, const struct probe_lookup *lookup)
{
    if (calls->has_pointer_calls)
        return false;
    vec_each(call, &calls->calls) {
        if (!call->image && !resolve(calls, call, lookup))
            return false;
        if (!lookup->is_probed(lookup->context, call->image, call->target.address) &&
            !function_is_compiler_helper(image_symbol_at(call->image, call->target.address)))
            return false;
    }
    return true;
}
