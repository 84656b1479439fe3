#include "collectors/attach/coroutines.h"

#include "collectors/arch/operands.h"
#include "collectors/attach/layouts.h"
#include "collectors/attach/uprobes.h"
#include "collectors/rows/bodies.h"
#include "collectors/rows/copies.h"
#include "collectors/symbols/inlining.h"
#include "collectors/symbols/probe.h"

struct placing {
    struct probes *probes;
    struct live_row *row;
    struct image *image;
    const struct coroutine_steps *steps;
};

static bool is_start(const struct coroutine_step *step)
{
    return step->kind == STEP_CREATE || step->kind == STEP_RESUME;
}

static struct pd_action action_for(const struct coroutine_steps *steps,
                                   const struct coroutine_step *step)
{
    static const uint8_t points[] = {
        [STEP_CREATE] = PD_COROUTINE_CREATE,   [STEP_RESUME] = PD_COROUTINE_RESUME,
        [STEP_SUSPEND] = PD_COROUTINE_SUSPEND, [STEP_RETURN] = PD_COROUTINE_SUSPEND,
        [STEP_FREE] = PD_COROUTINE_FREE,       [STEP_DROP] = PD_COROUTINE_DROP,
        [STEP_OUTER_DROP] = PD_COROUTINE_DROP,
    };
    const struct coroutine *coroutine = steps->coroutine;
    bool is_rust = coroutine->compiler == COROUTINE_RUSTC;
    struct pd_action action = {
        .coroutine = {coroutine->frame.state_offset, .first_state = steps->first_state,
                      .object_register = operand_of_register(step->base).base},
        .frame_offset = step->site.frame_offset,
        .past_return = is_rust ? step->offset : (int32_t)(step->site.address - coroutine->resume),
        .kind = PD_ACTION_COROUTINE,
        .condition = step->site.condition,
        .flags = (is_rust ? PD_RUST : 0) | (coroutine->frame.state_bytes > 1 ? PD_WIDE_STATE : 0),
        .point = points[step->kind],
    };
    /* An enum that holds the future, as in join!, numbers its other variants after the states. */
    if (step->kind == STEP_SUSPEND)
        action.coroutine.end_state =
            step->copy ? (uint16_t)coroutine->frame.await_line_count : UINT16_MAX;
    else if (step->kind == STEP_RETURN)
        action.coroutine.end_state = 0;
    return action;
}

static uint32_t layout_for(const struct placing *placing, const struct coroutine_step *step)
{
    struct live_row *row = placing->row;
    struct instance site = {placing->image, step->site.address};
    if (step->has_parameters && step->copy)
        return fields_future_layout(placing->probes, row, site, step->copy->entry, step->base,
                                    step->offset);
    if (step->has_parameters)
        return fields_function_layout(placing->probes, row, site, step->site.frame_offset);
    if (row->rule.fields.count)
        row_add_note(placing->probes->live_rows, row,
                     step->copy ? "its fields are null for calls that begin before their arguments "
                                  "are surely in their place"
                                : "its fields are null: its calls begin before their arguments are "
                                  "in their place");
    return 0;
}

static bool place_step(const struct placing *placing, const struct coroutine_step *step)
{
    struct probes *probes = placing->probes;
    struct live_row *row = placing->row;
    const struct site *site = &step->site;
    struct pd_action action = action_for(placing->steps, step);
    action.row = row->id;
    action.layout = is_start(step) ? layout_for(placing, step) : 0;
    if (step->copy) {
        copy_get(probes->live_rows, placing->image, step->copy, &action.body);
        action.copy = (uint16_t)(1 + action.body % UINT16_MAX);
        action.key_field = step->copy->depth;
    } else if (step->kind == STEP_OUTER_DROP) {
        action.copy = 1; /* so it leaves room for the outer future's own */
    } else if (step->kind != STEP_DROP) {
        action.body =
            body_get(probes->live_rows, placing->image, placing->steps->coroutine->resume);
    }
    struct uprobe *uprobe =
        uprobe_get(probes->uprobes, placing->image, site->address, false, site->emulated);
    if (row->plan.count < MOST_SHOWN_SITES)
        vec_push(&row->plan, (struct probe_site){site->address, step_kind_name(step->kind),
                                                 site->instruction, site->reason});
    return uprobe && uprobe_serve(probes->uprobes, uprobe, &action, row,
                                  is_start(step) ? USE_ENTRY : USE_OWN_EXIT);
}

static void add_notes(const struct placing *placing)
{
    struct live_rows *live_rows = placing->probes->live_rows;
    const struct coroutine_frame *frame = &placing->steps->coroutine->frame;
    if (placing->row->hides_drops)
        row_add_note(live_rows, placing->row,
                     "it can be dropped unseen: such a call stays in flight until its memory is "
                     "used again, so one that is suspended is never stuck");
    if (!frame->is_lazy && !frame->is_eager)
        row_add_note(live_rows, placing->row,
                     "its calls are timed from their creation: its debug information does not say "
                     "whether they then wait to be started");
}

static void place_steps(const struct placing *placing)
{
    struct live_row *row = placing->row;
    row->coroutine = placing->steps->coroutine;
    row->timed = true;
    row->floor_ns = costs_floor_ns(placing->probes->uprobes->costs, true, false);
    bool sees_drops = placing->steps->sees_drops;
    const struct snippet *incomplete = NULL; /* no call may begin in a copy that lacks an end */
    vec_each(step, &placing->steps->all) {
        if ((step->copy && step->copy == incomplete) || place_step(placing, step))
            continue;
        incomplete = step->copy;
        if (step->kind >= STEP_DROP) {
            sees_drops = false;
            continue;
        }
        row_add_note(placing->probes->live_rows, row,
                     "some of its calls are not timed or not counted: there was no room for "
                     "more probe sites");
        row->count_accuracy = accuracy_worst(row->count_accuracy, ACCURACY_AT_LEAST);
    }
    row->hides_drops |= !sees_drops;
    add_notes(placing);
}

bool coroutine_place(struct probes *probes, struct live_row *row, struct instance instance)
{
    const struct coroutine *coroutine = coroutine_at(instance.image, instance.address);
    if (!coroutine)
        return false;
    struct coroutine_steps steps;
    coroutine_steps_find(&steps, uprobes_planner(probes->uprobes, instance.image), instance.image,
                         coroutine);
    if (steps.doubt) {
        char *note = xprintf(
            "it counts and times the resumptions of a coroutine, not whole calls: %s", steps.doubt);
        row_add_note(probes->live_rows, row, note);
        free(note);
    } else {
        live_rows_add_instance(probes->live_rows, row, instance);
        place_steps(&(struct placing){probes, row, instance.image, &steps});
    }
    coroutine_steps_finish(&steps);
    return !steps.doubt;
}

static void note_copy(struct probes *probes, struct live_row *row, const char *where,
                      const char *doubt)
{
    char *note = xprintf("its calls are not counted where it is %s: %s", where, doubt);
    row_add_note(probes->live_rows, row, note);
    row->count_accuracy = accuracy_worst(row->count_accuracy, ACCURACY_AT_LEAST);
    free(note);
}

void coroutine_place_copies(struct probes *probes, struct live_row *row, const struct match *match,
                            const struct coroutine_steps *steps)
{
    /* A row that counts resumptions cannot take in calls. */
    bool is_mixed = !match->is_inlined_only && !row->coroutine;
    if (steps->doubt || is_mixed) {
        char *where = inlining_describe(match->image, match->snippets);
        note_copy(probes, row, where, is_mixed ? "the row counts resumptions" : steps->doubt);
        free(where);
        return;
    }
    place_steps(&(struct placing){probes, row, match->image, steps});
    vec_each(outcome, &steps->copies) {
        if (!outcome->doubt)
            continue;
        char *where = snippet_describe(match->image, outcome->copy);
        note_copy(probes, row, where, outcome->doubt);
        free(where);
    }
}
