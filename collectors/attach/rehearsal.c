#include "collectors/attach/rehearsal.h"

#include "collectors/attach/rules.h"
#include "collectors/symbols/debug_info.h"

struct rehearsal {
    struct image_cache *images;
    const struct rules *rules;
    const struct process *process;
};

static void match_all(void *context)
{
    const struct rehearsal *rehearsal = context;
    vec_each(rule, &rehearsal->rules->all) {
        struct matches matches = {0};
        probe_resolve(&(*rule)->probe, rehearsal->images, rehearsal->process->space,
                      rehearsal->process->pid, &matches, NULL);
        /* Its rows will ask for their arguments and lines. */
        vec_each(match, &matches)
            if (!match->sites)
                debug_load(match->image, NULL);
        matches_finish(&matches);
    }
}

static bool rehearse(struct probes *probes, const struct rules *rules,
                     const struct process *process)
{
    struct rehearsal rehearsal = {probes->target->images, rules, process};
    return !process->space || table_get(&rules->spaces_done, rules_space_key(process->space)) ||
           image_cache_rehearse(rehearsal.images, match_all, &rehearsal);
}

bool rehearse_rules(struct probes *probes, const struct process *process)
{
    return rehearse(probes, probes->rules, process);
}

bool rehearse_selection(struct probes *probes, const struct selection *selection)
{
    struct arena *arena = arena_create();
    struct rules *rules = rules_create(arena);
    bool is_ready = true;
    rules_add(rules, selection, NULL);
    vec_each(each, &probes->target->processes.all) {
        const struct process *process = *each;
        is_ready = is_ready && rehearse(probes, rules, process);
        if (process->space)
            table_put(&rules->spaces_done, rules_space_key(process->space), rules);
    }
    rules_destroy(rules);
    arena_release(arena);
    return is_ready;
}
