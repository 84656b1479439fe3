#include "collectors/attach/probed.h"

#include "base/clock.h"
#include "collectors/engine.h"
#include "collectors/poll/evidence.h"

#include <string.h>

enum {
    MOST_NOTES = 16
};

void probed_set_finish(struct probed_set *set)
{
    vec_each(each, &set->all) {
        struct probed *probed = *each;
        vec_finish(&probed->instances);
        vec_finish(&probed->uses);
        vec_finish(&probed->plan);
        vec_finish(&probed->notes);
        vec_finish(&probed->points);
        vec_finish(&probed->step_names);
        vec_finish(&probed->splits);
        evidence_destroy(probed->evidence);
        free(probed);
    }
    vec_finish(&set->all);
    vec_finish(&set->held_back);
    table_finish(&set->by_address);
    table_finish(&set->by_name);
}

void probed_set_refresh(struct probed_set *set)
{
    set->held_back.count = set->cut_count = 0;
    vec_each(probed, &set->all) {
        if ((*probed)->state == ROW_SAMPLED || (*probed)->state == ROW_PAUSED)
            vec_push(&set->held_back, *probed);
        set->cut_count += (*probed)->exits == EXITS_CUT;
    }
}

struct probed *probed_create(struct engine *engine, enum probed_kind kind, const char *name,
                             const struct probe_rule *rule)
{
    struct program *program = engine->program;
    uint32_t figures = program_add_figures(program, 1);
    uint32_t id = figures ? mapped_add(&program->rows) : 0;
    if (!id)
        return NULL;
    struct probed *probed = xcalloc(1, sizeof *probed);
    *probed = (struct probed){
        .id = id,
        .kind = kind,
        .name = name,
        .symbol = name,
        .module = "",
        .rule = *rule,
        .kernel = mapped_at(&program->rows, id),
        .figures = mapped_at(&program->figures, figures),
        .floor_ns = UNKNOWN,
        .placed = true,
    };
    probed->kernel->figures = figures;
    if (!probed->rule.stuck_after_ns)
        probed->rule.stuck_after_ns = engine->options.selection->stuck_after_ns;
    engine->probed.has_stuck_limits |= probed->rule.stuck_after_ns > 0;
    vec_push(&engine->probed.all, probed);
    return probed;
}

struct probed *probed_get(const struct engine *engine, uint32_t id)
{
    const struct probed_set *set = &engine->probed;
    size_t index = set->all.count ? id - set->all.items[0]->id : 0;
    return index < set->all.count ? set->all.items[index] : NULL;
}

struct probed *probed_at(const struct engine *engine, const struct image *image, uint64_t address)
{
    return table_get(&engine->probed.by_address, hash_number((uintptr_t)image, address));
}

void probed_add_instance(struct engine *engine, struct probed *probed, struct instance instance)
{
    vec_push(&probed->instances, instance);
    table_put(&engine->probed.by_address, hash_number((uintptr_t)instance.image, instance.address),
              probed);
    probed->source_sought = false;
}

void probed_note(struct engine *engine, struct probed *probed, const char *note)
{
    if (!note || probed->notes.count == MOST_NOTES)
        return;
    vec_each(present, &probed->notes)
        if (strcmp(*present, note) == 0)
            return;
    vec_push(&probed->notes, arena_strdup(engine->arena, note));
}

bool probed_wants(const struct probed *probed, const struct use *use)
{
    if (!probed->placed || use->spot->file->dormant)
        return false;
    if (probed->phase == TURN_COUNTING)
        return use->kind == USE_ENTRY;
    switch (use->kind) {
    case USE_OWN_EXIT:
        return probed->timed && (probed->exits != EXITS_CALLERS || probed->next_exits == EXITS_CUT);
    case USE_FOREIGN_EXIT:
        return probed->timed && probed->exits == EXITS_PLANNED;
    case USE_LEAVE:
        return probed->timed && probed->exits != EXITS_CUT;
    case USE_CALLER_EXIT:
        return probed->callers_wanted;
    case USE_JUMP:
        return probed->timed && probed->next_exits == EXITS_CUT;
    default:
        return true;
    }
}

bool probed_has_exits(const struct probed *probed)
{
    return probed->counting || (probed->placed && probed->phase == TURN_DRAINING);
}

int probed_field(const struct probed *probed, const char *name)
{
    for (size_t i = 0; name && i < probed->rule.fields.count; i++)
        if (strcmp(probed->rule.fields.items[i].name, name) == 0)
            return (int)i;
    return -1;
}

void probed_clocks(const struct probed *probed, int64_t now_ns, int64_t *probed_ns,
                   int64_t *skipped_ns)
{
    int64_t passed_ns = probed->since_ns ? MAX(now_ns - probed->since_ns, 0) : 0;
    bool held_back = probed->state == ROW_SAMPLED || probed->state == ROW_PAUSED;
    *probed_ns = probed->probed_ns + (probed->counting ? passed_ns : 0);
    *skipped_ns = probed->skipped_ns + (!probed->counting && held_back ? passed_ns : 0);
}

static void settle_clocks(struct probed *probed)
{
    int64_t now_ns = clock_monotonic_ns();
    probed_clocks(probed, now_ns, &probed->probed_ns, &probed->skipped_ns);
    probed->since_ns = now_ns;
}

void probed_set_state(struct probed *probed, enum row_state state)
{
    settle_clocks(probed);
    probed->state = state;
    probed->phase = TURN_TIMING;
}

void probed_set_counting(struct probed *probed, bool counting)
{
    settle_clocks(probed);
    probed->counting = counting;
    SHARED_STORE(probed->kernel->enabled, counting);
}
