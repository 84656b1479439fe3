#include "tui/widgets/row_facts.h"

#include "base/clock.h"
#include "base/units.h"
#include "snapshot/incidents.h"
#include "snapshot/value.h"
#include "tui/draw/name.h"
#include "tui/model/datum.h"
#include "tui/widgets/call_details.h"
#include "tui/widgets/flame_graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    SHORT_SPLIT_NAME = 16
};

static struct unit_text duration(const struct page *page, int64_t ns)
{
    return units_duration(ns, page->canvas->glyphs->ascii);
}

/* Goes on to the next line where this one is full. */
static void write_figure(struct page *page, struct pen *pen, const char *label, unsigned style,
                         const char *value)
{
    int width = canvas_measure(page->canvas, label) + 1 + canvas_measure(page->canvas, value);
    if (pen_room(pen) < width)
        *pen = page_labelled(page, "");
    pen_printf(pen, INK_MUTED, "%s ", label);
    pen_text(pen, style, value);
    pen_skip(pen, 2);
}

static void write_marked(struct page *page, struct pen *pen, const char *label, unsigned style,
                         enum accuracy accuracy, struct unit_text value)
{
    char text[sizeof value.text + 4];
    bool known = strcmp(value.text, "-") != 0;
    snprintf(text, sizeof text, "%s%s", known ? accuracy_glyph(accuracy, page->canvas->glyphs) : "",
             value.text);
    write_figure(page, pen, label, style, text);
}

static void write_sampling(struct page *page, struct arena *arena, const struct summary *summary)
{
    struct estimate rate = summary->rate;
    if (rate.sampled && rate.high > rate.low)
        page_paragraph(page, "Rate", INK_TEXT,
                       arena_printf(arena, "between %s and %s a second", units_rate(rate.low).text,
                                    units_rate(rate.high).text));
    if (summary->found_calls > 0)
        page_paragraph(
            page, "Found", INK_TEXT,
            arena_printf(arena,
                         "%s long call%s while the probes were out, of at least %s in all; "
                         "not in the average or the percentiles",
                         units_count(summary->found_calls).text,
                         summary->found_calls == 1 ? "" : "s",
                         duration(page, summary->found_ns).text));
}

static void write_times(struct page *page, const struct model *model, const struct row *row,
                        const struct summary *summary)
{
    const struct {
        const char *label;
        int64_t ns;
    } times[] = {
        {"avg", summary->mean_ns}, {"min", summary->min_ns}, {"p50", summary->p50_ns},
        {"p90", summary->p90_ns},  {"p99", summary->p99_ns}, {"p99.9", summary->p999_ns},
    };
    struct pen pen = page_labelled(page, model->net ? "Net time" : "Time");
    for (size_t i = 0; i < COUNT_OF(times); i++)
        write_figure(page, &pen, times[i].label, duration_style(times[i].ns),
                     duration(page, times[i].ns).text);
    enum accuracy sums = accuracy_of_bound(summary->sampled);
    write_marked(page, &pen, "max", duration_style(summary->max_ns),
                 accuracy_of_bound(summary->max_at_least), duration(page, summary->max_ns));
    write_marked(page, &pen, "total", INK_TEXT, sums, duration(page, summary_known_ns(summary)));
    write_marked(page, &pen, row->is_async ? "running" : "self", INK_TEXT, sums,
                 duration(page, summary->self_ns));
    if (row->is_async)
        write_marked(page, &pen, "suspended", INK_TEXT, sums,
                     duration(page, model_difference(summary_known_ns(summary), summary->self_ns)));
    write_marked(page, &pen, "busy", INK_TEXT, estimate_accuracy(summary->busy),
                 units_percent(estimate_shown(summary->busy)));
    write_marked(page, &pen, "rate/s", INK_TEXT,
                 accuracy_worst(estimate_accuracy(summary->rate), row->count_accuracy),
                 units_rate(estimate_shown(summary->rate)));
}

static void write_calls(struct page *page, const struct model *model, const struct row *row)
{
    const struct figures *now = &row->figures, none = {0};
    const struct row *base = snapshot_row(model->baseline, row->id);
    const struct figures *old = base ? &base->figures : &none;
    const struct {
        const char *label;
        int64_t count;
    } counts[] = {
        {base ? "since reset" : "in all", model_difference(now->calls, old->calls)},
        {"completed", model_difference(now->completed, old->completed)},
        {"in flight", now->in_flight},
        {"abandoned", model_difference(now->abandoned, old->abandoned)},
        {"untimed", model_difference(now->untimed, old->untimed)},
    };
    struct pen pen = page_labelled(page, model_missed_calls(model, row) ? "Seen" : "Calls");
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct unit_text text = {"-"};
        if (counts[i].count >= 0)
            snprintf(text.text, sizeof(text.text), "%" PRId64, counts[i].count);
        write_marked(page, &pen, counts[i].label, INK_TEXT,
                     i ? ACCURACY_EXACT : row->count_accuracy, text);
    }
    if (row->exceptions.count)
        pen = page_labelled(page, "Threw");
    vec_each(exception, &row->exceptions)
        write_figure(page, &pen, exception->type, INK_WARNING,
                     units_count(MAX(exception_count_since(exception, base), 0)).text);
}

static void write_selection(struct page *page, struct arena *arena, const struct model *model,
                            const struct row *row)
{
    const struct row *base = snapshot_row(model->baseline, row->id);
    if (row->where || row->filtered > 0)
        page_paragraph(page, "Filter", INK_WARNING,
                       arena_printf(arena, "%s: %" PRId64 " calls filtered out",
                                    row->where ? row->where : "none now",
                                    model_difference(row->filtered, base ? base->filtered : 0)));
    if (row->by_error_ns > 0)
        page_paragraph(page, "Split", INK_WARNING,
                       arena_printf(arena, "up to %s of each value's time may be under (other)",
                                    duration(page, row->by_error_ns).text));
}

/* Of the same calls as the other times. */
static int64_t net_mean_ns(const struct model *model, const struct row_stats *stats)
{
    if (!stats || stats->summary.probe_cost_ns < 0)
        return UNKNOWN;
    return model_difference(stats->summary.mean_ns, model->net ? 0 : stats->summary.probe_cost_ns);
}

static void write_identity(struct page *page, struct arena *arena, const struct row *row,
                           int64_t net_ns)
{
    if (canvas_measure(page->canvas, row->name) > page->area.width / 2)
        page_paragraph(page, "Name", INK_TITLE, row->name);
    const char *place = row->module;
    if (row->address)
        place = arena_printf(arena, "%s at 0x%" PRIx64, place, row->address);
    if (row->file)
        place = arena_printf(arena, "%s, %s:%d", place, row->file, row->line);
    if (*place)
        page_paragraph(page, "Where", INK_TEXT, place);
    if (*row->symbol && strcmp(row->symbol, row->name) != 0)
        page_paragraph(page, "Symbol", INK_MUTED, row->symbol);
    if (row->floor_ns > 0)
        page_paragraph(page, "Probes", INK_TEXT,
                       arena_printf(arena, "an empty function would read %s; net average %s",
                                    duration(page, row->floor_ns).text,
                                    duration(page, net_ns).text));
}

static void write_steps(struct page *page, const struct row *row)
{
    if (row->steps.count > 0)
        page_heading(page, "Steps, on average since attach");
    vec_each(step, &row->steps) {
        int64_t count = step->figures.completed, mean_ns = figures_mean_ns(&step->figures);
        bool known = count > 0 && step->since_start_total_ns >= 0;
        struct pen pen = page_labelled(page, duration(page, mean_ns).text);
        pen_name(&pen, INK_TEXT, step->name, pen_room(&pen) - 26);
        pen_printf(&pen, INK_MUTED, "  ends %s after the start",
                   duration(page, known ? step->since_start_total_ns / count : UNKNOWN).text);
    }
}

static void write_causes(struct page *page, struct arena *arena, const struct model *model,
                         const struct row *row)
{
    const struct slow_call *calls[SLOWEST_KEPT];
    size_t count = model_slowest(model, row, false, calls);
    struct cause_counts causes = causes_of_calls(arena, calls, count);
    if (!causes.count)
        return;
    page_heading(page, "Why its slowest calls were slow");
    vec_each(cause, &causes)
        page_paragraph(page, NULL, INK_TEXT,
                       arena_printf(arena, "%zu of %zu: %s", cause->calls, count, cause->cause));
    flame_graph_write(page, why_paths_of(arena, calls, count));
}

static void write_slowest(struct page *page, struct arena *arena, const struct model *model,
                          const struct row *row)
{
    const struct slow_call *calls[SLOWEST_KEPT];
    size_t count = model_slowest(model, row, false, calls);
    if (count > 0)
        page_heading(page, arena_printf(arena, "Slowest calls since %s: press 2 for their stacks",
                                        model->baseline ? "reset" : "attach"));
    for (size_t i = 0; i < count; i++) {
        const struct slow_call *call = calls[i];
        const char *fields = evidence_fields_text(arena, &call->fields);
        struct pen pen = page_line(page), rest = pen;
        pen_printf(&pen, duration_style(call->duration_ns), "%s%s",
                   evidence_duration_mark(call, page->canvas->glyphs),
                   duration(page, call->duration_ns).text);
        pen_skip(&rest, 10);
        if (call->started_at_ns >= 0)
            pen_printf(&rest, INK_TEXT, "%s  ",
                       clock_format_time_of_day(call->started_at_ns, 3).text);
        pen_printf(&rest, INK_TEXT, "%s %d", call->thread, call->tid);
        if (fields)
            pen_printf(&rest, INK_ACCENT, "  %s", fields);
    }
}

static void write_plan(struct page *page, struct arena *arena, const struct row *row)
{
    if (row->plan.count > 0)
        page_heading(page, "Where the probes are");
    vec_each(site, &row->plan)
        page_paragraph(page, site->role, INK_TEXT,
                       arena_printf(arena, "0x%" PRIx64 " %s: %s", site->address, site->instruction,
                                    site->reason));
}

void row_write_facts(struct page *page, const struct model *model, const struct row *row)
{
    const struct row_stats *stats = model_row(model, row->id);
    struct arena *arena = arena_create();
    if (stats && stats->stuck)
        page_paragraph(page, "Stuck", STYLE_ALARM,
                       arena_printf(arena, "a call has been open for %s%s: press 3 for its stack",
                                    stats->oldest_at_least ? "at least " : "",
                                    duration(page, stats->oldest_open_ns).text));
    if (row->state != ROW_LIVE)
        page_paragraph(page, "State", INK_WARNING, row_state_meaning(row->state));
    write_calls(page, model, row);
    write_selection(page, arena, model, row);
    if (stats) {
        write_times(page, model, row, &stats->summary);
        write_sampling(page, arena, &stats->summary);
    }
    vec_each(note, &row->notes)
        page_paragraph(page, "Note", INK_WARNING, *note);
    write_identity(page, arena, row, net_mean_ns(model, stats));
    write_steps(page, row);
    write_causes(page, arena, model, row);
    write_slowest(page, arena, model, row);
    write_plan(page, arena, row);
    arena_release(arena);
}

const char *row_split_name(struct view *view, const char *field, const struct split *split)
{
    char *value = split_format(split);
    const char *name = field && !strpbrk(field, ".>(")
                           ? arena_printf(view->arena, "%s=%s", field, value)
                           : arena_strdup(view->arena, *value ? value : "\"\"");
    free(value);
    view->listing.has_long_values |= strlen(name) > SHORT_SPLIT_NAME;
    return name;
}

void row_label_split(struct pen *status, const char *field, const struct split *split)
{
    char *value = split_format(split);
    panel_label(status, INK_TEXT, "%s=%s", field ? field : "", value);
    free(value);
}

void row_label_filter(struct pen *status, const char *where, int64_t filtered)
{
    if (where)
        panel_label(status, INK_WARNING, "%s filtered out by %s", units_count(filtered).text,
                    where);
}

const char *row_state_flag(enum row_state state, const struct glyphs *glyphs)
{
    const char *const flags[] = {
        [ROW_SAMPLED] = "~", [ROW_PAUSED] = glyphs->paused, [ROW_REMOVED] = glyphs->removed};
    return flags[state];
}

const char *row_state_word(enum row_state state)
{
    static const char *const words[] = {
        [ROW_SAMPLED] = "sampled", [ROW_PAUSED] = "paused", [ROW_REMOVED] = "removed"};
    return words[state];
}

const char *row_state_meaning(enum row_state state)
{
    static const char *const meanings[] = {
        [ROW_SAMPLED] = "sampled to limit overhead: rate and busy are estimates or bounds",
        [ROW_PAUSED] = "paused to limit overhead: only its long calls are found",
        [ROW_REMOVED] = "removed: its calls are no longer counted",
    };
    return meanings[state];
}
