#include "collectors/attach/rehearsal.h"

#include "collectors/attach/binding.h"
#include "collectors/attach/rules.h"
#include "collectors/symbols/debug_info.h"

enum {
    MOST_BOUND = 16, /* of one rule's matches. The others mostly have the same types */
};

struct rehearsal {
    struct probes *probes;
    const struct rules *rules;
    const struct process *process;
};

/* Its rows will ask for their lines, and for the types of their arguments. */
static void look_into(struct probes *probes, const struct rule *rule, const struct matches *matches)
{
    vec_each(match, matches) {
        struct probe_rule settings = rule->settings;
        if (!match->sites && debug_load(match->image, NULL) &&
            (settings.fields.count || settings.by) && match < matches->items + MOST_BOUND)
            fields_bind(probes, code_point_of_match(match), &settings);
    }
}

static void match_all(void *context)
{
    const struct rehearsal *rehearsal = context;
    vec_each(rule, &rehearsal->rules->all) {
        struct matches matches = {0};
        probe_resolve(&(*rule)->probe, rehearsal->probes->target->images, rehearsal->process->space,
                      rehearsal->process->pid, &matches, NULL);
        look_into(rehearsal->probes, *rule, &matches);
        matches_finish(&matches);
    }
}

static bool rehearse(struct probes *probes, const struct rules *rules,
                     const struct process *process)
{
    struct rehearsal rehearsal = {probes, rules, process};
    return !process->space || table_get(&rules->spaces_done, rules_space_key(process->space)) ||
           image_cache_rehearse(probes->target->images, match_all, &rehearsal);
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
