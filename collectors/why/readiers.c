#include "collectors/why/readiers.h"

#include "base/clock.h"
#include "collectors/attach/linking.h"
#include "collectors/runtimes/fibers.h"

#include <string.h>

#define LINGER_NS (30 * NS_PER_S)
#define BARRED_NS (3 * NS_PER_S)

void readiers_finish(struct readiers *readiers)
{
    vec_finish(&readiers->uprobes);
    table_finish(&readiers->searched);
}

static const struct symbol *find_function(struct image *image, const char *name)
{
    size_t count = 0;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].name_count && symbols[i].flags & SYMBOL_GO &&
            strcmp(symbols[i].names[0], name) == 0)
            return &symbols[i];
    return NULL;
}

static void add_uprobe(struct readiers *readiers, struct image *image, const char *name)
{
    const struct symbol *function = find_function(image, name);
    if (!function)
        return;
    struct uprobes *uprobes = readiers->probes->uprobes;
    struct plan plan;
    plan_function(uprobes_planner(uprobes, image),
                  &(struct plan_request){
                      .address = function->address, .returns = RETURNS_NONE, .argument_count = 1},
                  &plan);
    const struct site *site = plan.kind == PLAN_REFUSED ? NULL : &plan.sites.items[0];
    struct uprobe *uprobe =
        site ? uprobe_get(uprobes, image, site->address, false, site->emulated) : NULL;
    if (uprobe && uprobe_add_action(
                      uprobes, uprobe,
                      &(struct pd_action){.kind = PD_ACTION_READY, .condition = site->condition})) {
        vec_push(&readiers->uprobes, uprobe);
        readiers->has_new = true;
    }
    plan_finish(&plan);
}

void readiers_want(struct readiers *readiers, const struct process *process, int64_t now_ns)
{
    struct image *image = process->space->modules[0].image;
    if (!table_get(&readiers->searched, (uintptr_t)image)) {
        table_put(&readiers->searched, (uintptr_t)image, image);
        add_uprobe(readiers, image, fibers_of(process)->ready_function);
    }
    readiers->wanted_until_ns = now_ns + LINGER_NS;
}

void readiers_review(struct readiers *readiers, int64_t now_ns)
{
    struct pd_control *control = readiers->probes->maps->control;
    if (readiers->are_in && SHARED_LOAD(control->readies_are_dear))
        readiers->barred_until_ns = now_ns + BARRED_NS;
    bool wanted = now_ns < readiers->wanted_until_ns && now_ns >= readiers->barred_until_ns;
    if (wanted == readiers->are_in && !readiers->has_new)
        return;
    if (wanted) {
        SHARED_STORE(control->readies_due_ns, 0);
        SHARED_STORE(control->readies_are_dear, 0);
    }
    readiers->are_in = wanted;
    readiers->has_new = false;
    vec_each(uprobe, &readiers->uprobes)
        (*uprobe)->stands_alone = wanted;
    linking_apply_or_note(readiers->probes);
}
