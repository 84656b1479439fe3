#include "collectors/why/coroutine_parts.h"

#include "base/clock.h"
#include "collectors/symbols/coroutines.h"
#include "collectors/why/parts.h"
#include "snapshot/why.h"

#define NO_STATE UINT32_MAX

struct stack coroutine_await_stack(struct arena *arena, const struct live_row *row, uint32_t state)
{
    const struct coroutine_frame *layout = &row->coroutine->frame;
    struct frame *frame = arena_copy(arena, row_frame(arena, row), 1, sizeof *frame);
    frame->line = state < layout->await_line_count ? layout->await_lines[state] : 0;
    frame->file = frame->line ? frame->file : NULL;
    const struct frame **frames = arena_new(arena, const struct frame *, 1);
    frames[0] = frame;
    return (struct stack){frames, 1};
}

/* A piece at a known line gets that as its object, so that it stays a part of its own. */
static void add_suspension(struct part_sums *sums, struct arena *arena, const struct live_row *row,
                           uint32_t state, struct stretch when)
{
    struct why_part part = {WHY_BLOCKED, when.ns, coroutine_await_stack(arena, row, state),
                            .reason = REASON_AWAIT};
    if (part.stack.items[0]->line)
        part.object = arena_printf(arena, "line %d", part.stack.items[0]->line);
    if (when.ns > 0)
        part_sums_add(sums, &part, when.after_ns >= 0 ? &when : NULL);
}

/* `why` is of a resumption that began `after_ns` into the call. */
static void add_resumption(struct part_sums *sums, struct why why, int64_t after_ns)
{
    vec_each(part, &why) {
        struct stretch when =
            part->stretches.count ? part->stretches.items[0] : (struct stretch){0};
        when.after_ns += after_ns;
        part_sums_add(sums, part, when.ns ? &when : NULL);
    }
}

/* Adds what lies before `call->end_ns`. */
static void add_past(struct part_sums *sums, struct explainer *explainer,
                     const struct explained_call *call, const struct pd_stretch *stretches,
                     int64_t suspended_ns, struct arena *arena)
{
    int64_t longest_ns = MIN(stretches[0].length_us * NS_PER_US, suspended_ns);
    add_suspension(sums, arena, call->row, stretches[0].subject,
                   (struct stretch){(int64_t)stretches[0].start_ns - call->start_ns, longest_ns});
    if (suspended_ns - longest_ns >= NS_PER_US)
        add_suspension(sums, arena, call->row, NO_STATE,
                       (struct stretch){UNKNOWN, suspended_ns - longest_ns});
    int64_t rest_ns = call->end_ns - call->start_ns - suspended_ns;
    for (size_t i = 1; i < PD_STRETCHES; i++) {
        struct explained_call run = *call;
        run.tid = (pid_t)stretches[i].subject;
        run.start_ns = (int64_t)stretches[i].start_ns;
        run.end_ns = run.start_ns + stretches[i].length_us * NS_PER_US;
        struct why why = run.tid ? explain_ended(explainer, &run, arena) : (struct why){0};
        add_resumption(sums, why, run.start_ns - call->start_ns);
        vec_each(part, &why)
            rest_ns -= part->ns;
    }
    struct why_part rest = {WHY_RUNNING, rest_ns,
                            .stack = coroutine_await_stack(arena, call->row, NO_STATE)};
    if (rest_ns > 0)
        part_sums_add(sums, &rest, NULL);
}

struct why explain_coroutine(struct explainer *explainer, const struct explained_call *call,
                             const struct pd_stretch stretches[PD_STRETCHES], int64_t suspended_ns,
                             struct arena *arena)
{
    struct part_sums sums = {0};
    add_past(&sums, explainer, call, stretches, suspended_ns, arena);
    return part_sums_take(&sums, arena);
}

struct why explain_open_coroutine(struct explainer *explainer, struct explained_call call,
                                  const struct pd_call *entry, struct arena *arena)
{
    const struct pd_coroutine *coroutine = &entry->coroutine;
    struct explained_call present = call;
    present.start_ns = call.end_ns =
        MIN(MAX((int64_t)coroutine->since_ns, call.start_ns), call.end_ns);
    struct stretch when = {present.start_ns - call.start_ns, present.end_ns - present.start_ns};
    struct part_sums sums = {0};
    add_past(&sums, explainer, &call, entry->stretches, (int64_t)entry->child_ns, arena);
    if (coroutine->is_running)
        add_resumption(&sums, explain_open(explainer, present, NULL, arena), when.after_ns);
    else
        add_suspension(&sums, arena, call.row, coroutine->state, when);
    return part_sums_take(&sums, arena);
}
