#include "collectors/collect/snapshot_rows.h"

#include "base/clock.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/maps/figures.h"
#include "collectors/proc/task.h"
#include "collectors/survey/code_calls.h"
#include "snapshot/stats.h"

#include <string.h>

/* The CPU time that one snapshot may spend on finding out what functions call. */
#define CALLEES_LIMIT_NS (20 * NS_PER_MS)

struct notes VEC_OF(const char *);

struct shown_row {
    int64_t calls_shown;
    struct code_calls code_calls;
};

void rows_forget_shown(struct collector *collector)
{
    table_each(entry, &collector->by_row) {
        struct shown_row *shown = entry->value;
        code_calls_finish(&shown->code_calls);
    }
    table_finish_freeing(&collector->by_row);
}

static struct shown_row *state_of(struct collector *collector, const struct live_row *live)
{
    return table_get_or_add(&collector->by_row, live->id, sizeof(struct shown_row));
}

static void collect_steps(struct collector *collector, struct arena *arena,
                          const struct live_row *live, struct row *row)
{
    if (!live->step_names.count)
        return;
    struct step *steps = arena_new(arena, struct step, live->step_names.count);
    for (uint32_t i = 0; i < live->step_names.count; i++) {
        uint32_t index = live->kernel->first_step + i;
        struct pd_figures *sums = mapped_at(&collector->maps->figures, index);
        steps[i].name = live->step_names.items[i];
        steps[i].figures = figures_read(collector->maps, arena, index, 0);
        steps[i].since_start_total_ns = (int64_t)SHARED_LOAD(sums->nested_ns);
    }
    row->steps.items = steps;
    row->steps.count = live->step_names.count;
}

static void collect_plan(struct arena *arena, const struct live_row *live, struct row *row)
{
    struct probe_site *sites = arena_new(arena, struct probe_site, live->plan.count + 1);
    row->plan.items = sites;
    vec_each(site, &live->plan)
        sites[row->plan.count++] = *site;
    if (live->exits == EXITS_CALLERS)
        sites[row->plan.count++] = (struct probe_site){
            row->address, "return", "callers",
            "cheaper: a probe after each call to it has replaced the exits above"};
    if (live->exits == EXITS_CUT)
        sites[row->plan.count++] = (struct probe_site){
            row->address, "leave", "jumps",
            "cheaper: probes at its own tail jumps have replaced the exits in other functions"};
}

static const char *silence_note(const struct live_row *live)
{
    if (live->snippets.count)
        return "the program has not reached it since attach, or only in a process that is not "
               "probed";
    if (live->kind == ROW_EVENT)
        return "it has not fired: the program has not reached it since attach, or fires it only "
               "while another event is enabled too";
    if (live->kind == ROW_SPAN)
        return "its first point has not been reached";
    return "no calls seen: none has begun since attach, it was inlined into its callers, or it "
           "runs in a process that is not probed";
}

static const char *state_note(const struct live_row *live, int64_t skipped_ns)
{
    if (live->state == ROW_PAUSED)
        return "paused, because its probes cost more than --max-overhead allows and this kernel "
               "removes probes too slowly to sample it: calls since then are not counted";
    if (live->state == ROW_REMOVED)
        return "its probe was removed: calls since then are not counted";
    if (live->state == ROW_SAMPLED || skipped_ns > 0)
        return live->kind == ROW_SPAN || live->coroutine
                   ? "sampled: to stay within --max-overhead it was probed only part of the time, "
                     "so its rate is an estimate, and a long or stuck one is mostly missed"
                   : "sampled: to stay within --max-overhead it was probed only part of the time, "
                     "so its rate is an estimate, and its counts and times are of the calls that "
                     "were seen";
    return NULL;
}

static bool is_probed(struct collector *collector, const char *name)
{
    vec_each(live, &collector->live_rows->all)
        if ((*live)->state != ROW_REMOVED && strcmp((*live)->name, name) == 0)
            return true;
    return false;
}

/* That interpreter reports most entries only from the code that traces lines. */
static const char *python_note(struct collector *collector, const struct live_row *live)
{
    bool needs_line = strcmp(live->name, "python:function__entry") == 0;
    vec_each(point, &live->points)
        needs_line |= strcmp((*point)->name, "python:function__entry") == 0;
    if (!needs_line || !strstr(live->module, "python3.11") || is_probed(collector, "python:line"))
        return NULL;
    return "calls are missed: Python 3.11 fires function__entry only while usdt:python:line is "
           "probed too, which slows every line down";
}

static const char *distribution_note(struct collector *collector, const struct live_row *live)
{
    uint32_t index = live->kernel->distribution;
    struct pd_figures *sums = index ? mapped_at(&collector->maps->figures, index) : NULL;
    return sums && SHARED_LOAD(sums->untimed)
               ? "some measured values are below 0 or above 2^63, and are not in the distribution"
               : NULL;
}

static const char *unjudged_note(const struct live_row *live)
{
    return SHARED_LOAD(live->kernel->unjudged)
               ? "some calls are among the filtered ones because a value that the filter compares "
                 "could not be read, or because no result was seen"
               : NULL;
}

static const char *const *collect_notes(struct collector *collector, struct arena *arena,
                                        const struct live_row *live, const struct figures *figures,
                                        int64_t skipped_ns, size_t *count)
{
    bool unexplained = figures->untimed > 0 && live->timed && !live->has_untimed_copies &&
                       !skipped_ns && !live->absence;
    const char *quirk = python_note(collector, live);
    const char *absence = live->absence;
    const char *const added[] = {
        absence,
        quirk,
        figures->calls || quirk || absence || SHARED_LOAD(live->kernel->filtered)
            ? NULL
            : silence_note(live),
        distribution_note(collector, live),
        unjudged_note(live),
        live->rule.where && live->kind == ROW_FUNCTION && (skipped_ns || live->has_been_cut)
            ? "long calls that begin while its probes are out are not reported, since the filter "
              "cannot judge them: --max-overhead off sees them all"
            : NULL,
        state_note(live, skipped_ns),
        skipped_ns && live->timed && live->snippets.count
            ? "while it is sampled, a long call of an inlined copy is found only if it is spent in "
              "a function that the copy calls"
            : NULL,
        live->has_been_cut && figures->calls
            ? "the time of some calls ends at its tail jump, because the function that it jumps to "
              "is too hot to probe: its count is exact, and long calls are still found"
            : NULL,
        collector->live_rows->some_held_back && !skipped_ns && figures->self_ns < figures->total_ns
            ? "its self time may be too high: it takes in the functions that it calls while those "
              "are sampled or paused"
            : NULL,
        collector->is_count_only && !live->notes.count && live->kind == ROW_FUNCTION
            ? "counted and not timed, as asked"
            : NULL,
        unexplained && live->state != ROW_REMOVED
            ? "some calls are untimed: they came from a new caller before its probe was in place "
              "(--returns sites avoids that), were nested too deeply, or found a table full (see "
              "the losses)"
            : NULL,
        collector->target->processes.first_calls_missed
            ? "the first calls in a new process or a newly loaded library may have been missed"
            : NULL,
    };
    struct notes notes = {0};
    vec_each(note, &live->notes)
        vec_push(&notes, *note);
    for (size_t i = 0; i < COUNT_OF(added); i++)
        if (added[i])
            vec_push(&notes, added[i]);
    const char *const *list = arena_copy_vec(arena, &notes);
    *count = notes.count;
    vec_finish(&notes);
    return list;
}

static struct figures row_figures(struct collector *collector, struct arena *arena,
                                  struct live_row *live)
{
    struct figures figures = figures_read(collector->maps, arena, live->kernel->figures,
                                          open_calls_count(collector->open_calls, live));
    /* A call that was shown before, and is just now between two counters, is still there. */
    figures.in_flight += MAX(state_of(collector, live)->calls_shown - figures.calls, 0);
    figures.calls = state_of(collector, live)->calls_shown =
        MAX(state_of(collector, live)->calls_shown, figures.calls);
    return figures;
}

/* The calls that had dear probes inside them are swapped for the same less those. */
static const struct figures *figures_less_probes(struct collector *collector, struct arena *arena,
                                                 const struct live_row *live,
                                                 const struct figures *all)
{
    uint32_t index = SHARED_LOAD(live->kernel->disturbed);
    if (!index)
        return NULL;
    struct figures as_timed = figures_read(collector->maps, arena, index, 0);
    struct figures less_probes = figures_read(collector->maps, arena, index + 1, 0);
    struct figures others = figures_since(arena, all, &as_timed);
    struct figures *sum = arena_new(arena, struct figures, 1);
    *sum = figures_add(arena, &others, &less_probes);
    return sum;
}

static struct row row_of(struct collector *collector, struct arena *arena, struct live_row *live,
                         int64_t now_ns)
{
    bool knows_costs = collector->meter->costs->known;
    struct row row = row_describe(arena, live, now_ns);
    row.figures = row_figures(collector, arena, live);
    row.unseen = unseen_of(collector->unseen, live);
    row.floor_ns = meter_floor_ns(collector->meter, live->floor_ns);
    row.nested_ns = knows_costs ? (int64_t)SHARED_LOAD(live->figures->nested_ns) : UNKNOWN;
    row.cost_ns = knows_costs ? (int64_t)meter_charge_of(collector->meter, live)->cost_ns : UNKNOWN;
    row.is_async = live->coroutine != NULL;
    row.filtered = (int64_t)SHARED_LOAD(live->kernel->filtered);
    row.less_probes = figures_less_probes(collector, arena, live, &row.figures);
    row.nested_ns = MIN(row.nested_ns, row.figures.total_ns);
    struct splits splits = row_splits_list(collector->splits, live, arena, &row.by_error_ns);
    row.by.items = splits.items;
    row.by.count = splits.count;
    row.notes.items =
        collect_notes(collector, arena, live, &row.figures, row.skipped_ns, &row.notes.count);
    collect_plan(arena, live, &row);
    collect_steps(collector, arena, live, &row);
    slow_calls_collect_row(collector->slow_calls, live, arena, &row);
    callers_collect(collector->callers, arena, &row);
    return row;
}

static struct event event_of(struct collector *collector, struct arena *arena,
                             struct live_row *live, int64_t now_ns)
{
    struct event event = {
        .id = live->id,
        .name = live->name,
        .module = live->module,
        .category = live->rule.category,
        .level = live->rule.level ? live->rule.level : "info",
        .keywords = {live->rule.keywords.items, live->rule.keywords.count},
        .state = live->state,
        .count_accuracy = live->count_accuracy,
        .unseen = unseen_of(collector->unseen, live),
        .by_field = split_name(arena, live->rule.by, live->rule.by_form),
        .where = live->rule.where ? live->rule.where->text : NULL,
        .filtered = (int64_t)SHARED_LOAD(live->kernel->filtered),
        .measured_field = live->rule.measure,
        .distribution = figures_read(collector->maps, arena, live->kernel->distribution, 0),
    };
    struct splits splits = row_splits_list(collector->splits, live, arena, &event.by_error);
    event.by.items = splits.items;
    event.by.count = splits.count;
    event.count = (int64_t)SHARED_LOAD(live->figures->calls);
    row_clocks(live, now_ns, &event.probed_ns, &event.skipped_ns);
    event.notes.items =
        collect_notes(collector, arena, live, &(struct figures){.calls = event.count},
                      event.skipped_ns, &event.notes.count);
    slow_calls_collect_event(collector->slow_calls, live, arena, &event);
    return event;
}

static bool is_shown(const struct live_row *live, enum row_kind kind)
{
    return live->kind == kind && !live->hidden;
}

static size_t count_shown(struct collector *collector, enum row_kind kind)
{
    size_t count = 0;
    vec_each(live, &collector->live_rows->all)
        count += is_shown(*live, kind);
    return count;
}

static bool is_timed(const void *context, const struct image *image, uint64_t address)
{
    const struct collector *collector = context;
    const struct live_row *live = live_rows_at(collector->live_rows, image, address);
    return live && live->timed && !live->hidden && live->state <= ROW_SAMPLED;
}

static const struct space *find_space(const void *context, const struct image *image, pid_t *pid)
{
    const struct processes *processes = &((const struct collector *)context)->target->processes;
    vec_each(process, &processes->all) {
        *pid = (*process)->pid;
        if (space_module_of((*process)->space, image))
            return (*process)->space;
    }
    *pid = 0;
    vec_each(process, &processes->gone)
        if (space_module_of((*process)->space, image))
            return (*process)->space;
    return NULL;
}

/* A function's code is read once it has a self time to mark, so attaching pays nothing for this. A
 * function that there is no time for yet is marked until a later snapshot gets to it. */
static void mark_unprobed_callees(struct collector *collector, struct row *rows, size_t count)
{
    const struct probe_lookup lookup = {is_timed, find_space, collector};
    int64_t end_ns = task_own_cpu_ns() + CALLEES_LIMIT_NS;
    bool has_read = false;
    bool has_time = true;
    for (struct row *row = rows; row < rows + count; row++) {
        const struct live_row *live = live_rows_get(collector->live_rows, row->id);
        if (row->figures.completed <= 0 || !live->instances.count)
            continue;
        struct instance instance = live->instances.items[live->instances.count - 1];
        struct code_calls *calls = &state_of(collector, live)->code_calls;
        if (calls->image != instance.image && has_time) {
            const struct snippets *copies = NULL;
            vec_each(own, &live->snippets)
                copies = own->image == instance.image && own->stand_alone ? own->snippets : copies;
            code_calls_read(calls, instance.image, instance.address, copies);
            has_read = true;
            has_time = task_own_cpu_ns() < end_ns;
        }
        row->has_unprobed_callees =
            calls->image != instance.image || !code_calls_are_probed(calls, &lookup);
    }
    if (has_read)
        image_cache_trim(collector->target->images);
}

static struct rows rows_of(struct collector *collector, struct arena *arena, enum row_kind kind,
                           int64_t now_ns)
{
    struct row *rows = arena_new(arena, struct row, count_shown(collector, kind));
    size_t count = 0;
    vec_each(live, &collector->live_rows->all)
        if (is_shown(*live, kind))
            rows[count++] = row_of(collector, arena, *live, now_ns);
    return (struct rows){rows, count};
}

void rows_collect(struct collector *collector, struct snapshot *snapshot, int64_t now_ns)
{
    struct arena *arena = snapshot->arena;
    row_splits_refresh(collector->splits);
    unseen_accrue(collector->unseen, now_ns);
    snapshot->functions = rows_of(collector, arena, ROW_FUNCTION, now_ns);
    snapshot->spans = rows_of(collector, arena, ROW_SPAN, now_ns);
    struct event *events = arena_new(arena, struct event, count_shown(collector, ROW_EVENT));
    snapshot->events.items = events;
    vec_each(live, &collector->live_rows->all)
        if (is_shown(*live, ROW_EVENT))
            events[snapshot->events.count++] = event_of(collector, arena, *live, now_ns);
    /* Last, since the figures are to be of one moment. */
    mark_unprobed_callees(collector, (struct row *)snapshot->functions.items,
                          snapshot->functions.count);
}
