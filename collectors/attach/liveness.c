#include "collectors/attach/liveness.h"

#include "base/clock.h"
#include "collectors/attach/movers.h"
#include "collectors/attach/readback.h"
#include "collectors/proc/task.h"
#include "collectors/target/debuggers.h"

#define START_UP_LOOK_NS (5 * NS_PER_MS)
#define DEBUGGED_LOOK_NS (50 * NS_PER_MS)
#define USUAL_LOOK_NS (500 * NS_PER_MS)

/* The wait for the next look, as a multiple of the time that the last one took. */
enum {
    WAIT_AFTER_CHANGE = 20,
    USUAL_WAIT = 500,
};

static const char debugged[] = "its probes make way for a debugger: calls are not counted in a "
                               "process while one is attached to it";
static const char placed_late[] = "its first calls may have been missed: its probes were kept out "
                                  "while the program could still have copied this code";

struct liveness {
    struct debugger_watch *debugger_watch;
    struct movers movers;
    bool has_absent_rows; /* now or earlier */
    bool has_changed;
    size_t process_count; /* when that was last asked */
};

/* It describes one process from one exec to the next. */
struct process_liveness {
    uint32_t exec_id;
    bool has_debugger;
    struct mover_state mover;
    struct hazards hazards;
    struct table missing;      /* uprobe id to cause */
    struct table idle_entries; /* the ids of uprobes that would only open calls of those rows */
    int64_t looked_ns, look_cost_ns, due_ns;
};

struct liveness *liveness_create(void)
{
    struct liveness *liveness = xcalloc(1, sizeof *liveness);
    liveness->debugger_watch = debugger_watch_create();
    return liveness;
}

void liveness_destroy(struct liveness *liveness)
{
    if (!liveness)
        return;
    debugger_watch_destroy(liveness->debugger_watch);
    movers_finish(&liveness->movers);
    free(liveness);
}

void process_liveness_destroy(struct process_liveness *state)
{
    if (!state)
        return;
    vec_finish(&state->hazards);
    table_finish(&state->missing);
    table_finish(&state->idle_entries);
    free(state);
}

static const struct hazard *hazard_at(const struct process_liveness *state,
                                      const struct uprobe *uprobe)
{
    vec_each(hazard, &state->hazards)
        if (hazard->image == uprobe->file->image && uprobe->address >= hazard->start &&
            uprobe->address < hazard->end)
            return hazard;
    return NULL;
}

bool liveness_withholds(const struct process *process, const struct uprobe *uprobe)
{
    const struct process_liveness *state = process->attachment->liveness;
    return state->has_debugger || hazard_at(state, uprobe) ||
           table_get(&state->idle_entries, uprobe->id);
}

bool liveness_has_hazards(const struct process *process)
{
    for (size_t i = 0;
         process->attachment->liveness && i < process->attachment->liveness->hazards.count; i++)
        if (process->attachment->liveness->hazards.items[i].cause)
            return true;
    return false;
}

/* By all of its uprobes, so that the answer does not change as the guard samples it. */
static const char *cause_of_row(const struct process_liveness *state, const struct live_row *row)
{
    if (state->has_debugger)
        return debugged;
    vec_each(use, &row->uses) {
        if (use->kind == USE_CALLER_EXIT && !row->callers_wanted)
            continue;
        const struct hazard *hazard = hazard_at(state, use->uprobe);
        const char *cause = hazard ? hazard->cause : table_get(&state->missing, use->uprobe->id);
        if (cause)
            return cause;
    }
    return NULL;
}

static void find_causes(struct probes *probes, struct process *process)
{
    struct process_liveness *state = process->attachment->liveness;
    vec_each(row, &probes->live_rows->all) {
        const char *cause = cause_of_row(state, *row);
        if (cause)
            table_put(&process->absent_rows, (*row)->id, (void *)cause);
    }
    vec_each(span, &probes->live_rows->all) {
        vec_each(point, &(*span)->points) {
            void *cause = table_get(&process->absent_rows, (*point)->id);
            if (cause)
                table_put(&process->absent_rows, (*span)->id, cause);
        }
    }
}

/* A call whose exit cannot be seen would stay open, or count as abandoned. An entry that is missing
 * itself stays linked, to be read back again. */
static void find_idle_entries(struct probes *probes, struct process *process)
{
    struct process_liveness *state = process->attachment->liveness;
    table_each(entry, &process->absent_rows) {
        const struct live_row *row = live_rows_get(probes->live_rows, (uint32_t)entry->key);
        vec_each(use, &row->uses)
            if (row->kind == ROW_FUNCTION && use->kind == USE_ENTRY &&
                !table_get(&state->missing, use->uprobe->id))
                table_put(&state->idle_entries, use->uprobe->id, use->uprobe);
    }
    vec_each(row, &probes->live_rows->all)
        if (state->idle_entries.count && !table_get(&process->absent_rows, (*row)->id))
            vec_each(use, &(*row)->uses)
                table_remove(&state->idle_entries, use->uprobe->id);
}

static bool is_hazard_cause(const struct hazards *hazards, const char *cause)
{
    vec_each(hazard, hazards)
        if (hazard->cause == cause)
            return true;
    return false;
}

/* Exits must not move to callers that cannot be probed. */
static void keep_planned_exits(struct probes *probes, const struct process *process)
{
    bool needed = false;
    vec_each(hazard, &process->attachment->liveness->hazards)
        needed |= !hazard->passes;
    for (size_t i = 0; process->space && i < process->space->module_count; i++)
        needed |= process->space->modules[i].has_moved_code;
    vec_each(row, &probes->live_rows->all)
        (*row)->keeps_planned_exits |= needed && !(*row)->callers_wanted;
}

static struct process_liveness *state_of(struct process *process)
{
    if (process->attachment->liveness && process->attachment->liveness->exec_id == process->exec_id)
        return process->attachment->liveness;
    process_liveness_destroy(process->attachment->liveness);
    table_finish(&process->absent_rows);
    process->attachment->liveness = xcalloc(1, sizeof *process->attachment->liveness);
    process->attachment->liveness->exec_id = process->exec_id;
    return process->attachment->liveness;
}

static struct hazards find_hazards(struct probes *probes, struct process *process)
{
    struct hazards hazards = {0};
    movers_find_hazards(&probes->liveness->movers, probes, process,
                        &process->attachment->liveness->mover, &hazards);
    return hazards;
}

static void note_absence(struct probes *probes, uint64_t row_id, const char *cause)
{
    live_rows_get(probes->live_rows, (uint32_t)row_id)->absence = cause;
    probes->liveness->has_absent_rows = true;
}

void liveness_prepare(struct probes *probes, struct process *process)
{
    struct process_liveness *state = state_of(process);
    struct hazards old_hazards = state->hazards;
    struct table old_causes = process->absent_rows;
    state->hazards = find_hazards(probes, process);
    bool had_debugger = state->has_debugger;
    state->has_debugger = debugger_is_attached(process->anchor_tid);
    /* Calls that are open now may end unseen, or have done so. */
    if (state->has_debugger != had_debugger)
        probes->listener.on_gap(probes->listener.context, process->pid);
    if (had_debugger && !state->has_debugger)
        process->stacks_searched = false;
    process->absent_rows = (struct table){0};
    table_finish(&state->idle_entries);
    if (state->has_debugger || state->hazards.count || state->missing.count) {
        find_causes(probes, process);
        find_idle_entries(probes, process);
    }
    table_each(entry, &old_causes)
        if (is_hazard_cause(&old_hazards, entry->value))
            note_absence(probes, entry->key, placed_late);
    table_each(entry, &process->absent_rows)
        note_absence(probes, entry->key, entry->value);
    probes->liveness->has_changed = true;
    table_finish(&old_causes);
    vec_finish(&old_hazards);
    keep_planned_exits(probes, process);
    state->due_ns = MIN(state->due_ns, state->looked_ns + state->look_cost_ns * WAIT_AFTER_CHANGE);
}

int liveness_fd(const struct probes *probes)
{
    return debugger_watch_fd(probes->liveness->debugger_watch);
}

bool liveness_take_news(struct probes *probes)
{
    return debugger_watch_has_fired(probes->liveness->debugger_watch);
}

bool liveness_take_change(struct probes *probes)
{
    struct liveness *liveness = probes->liveness;
    bool changed =
        liveness->has_changed || liveness->process_count != probes->target->processes.all.count;
    liveness->has_changed = false;
    liveness->process_count = probes->target->processes.all.count;
    /* Otherwise every row has always been live. */
    return changed && liveness->has_absent_rows;
}

void liveness_hasten(struct process *process)
{
    if (process->attachment->liveness)
        process->attachment->liveness->due_ns = 0;
}

int64_t liveness_due_ns(const struct process *process)
{
    return process->attachment->liveness ? process->attachment->liveness->due_ns : INT64_MAX;
}

static bool hazards_have_changed(struct probes *probes, struct process *process)
{
    const struct hazards *old = &process->attachment->liveness->hazards;
    struct hazards new = find_hazards(probes, process);
    bool changed = new.count != old->count;
    for (size_t i = 0; !changed && i < new.count; i++)
        changed = new.items[i].image != old->items[i].image ||
                  new.items[i].start != old->items[i].start ||
                  new.items[i].end != old->items[i].end ||
                  new.items[i].cause != old->items[i].cause;
    vec_finish(&new);
    return changed;
}

static int64_t wait_ns(const struct probes *probes, const struct process_liveness *state)
{
    int64_t cost_ns = state->look_cost_ns * (int64_t)probes->target->processes.all.count;
    vec_each(hazard, &state->hazards)
        if (hazard->passes && hazard->cause)
            return MAX(START_UP_LOOK_NS, state->look_cost_ns * WAIT_AFTER_CHANGE);
    return MAX(state->has_debugger ? DEBUGGED_LOOK_NS : USUAL_LOOK_NS, cost_ns * USUAL_WAIT);
}

bool liveness_look(struct probes *probes, struct process *process, bool news, int64_t now_ns)
{
    struct process_liveness *state = process->attachment->liveness;
    bool is_due = now_ns >= liveness_due_ns(process);
    if (!state || (!is_due && !news))
        return false;
    if (debugger_is_attached(process->anchor_tid) != state->has_debugger)
        return true;
    if (!is_due)
        return false;
    /* After an exec that is not yet known here, its memory has nothing to do with its space. */
    bool is_current = maps_exec_id(probes->maps, process->pid) == process->exec_id;
    bool changed = is_current && hazards_have_changed(probes, process);
    int64_t began_ns = task_own_cpu_ns();
    changed |= is_current && readback_check(process, &state->missing);
    state->look_cost_ns = task_own_cpu_ns() - began_ns;
    state->looked_ns = now_ns;
    state->due_ns = now_ns + wait_ns(probes, state);
    return changed && maps_exec_id(probes->maps, process->pid) == process->exec_id;
}
