#include "tui/widgets/row_charts.h"

#include "snapshot/identity.h"
#include "tui/draw/graph.h"
#include "tui/draw/histogram.h"
#include "tui/widgets/row_facts.h"

#include <string.h>

/* The least room for each panel beyond the histogram. */
enum {
    RATE_WIDTH = 70,
    LATENCY_WIDTH = 130,
    FACTS_WIDTH = 180,
    STACKED_HEIGHT = 16,
};

static const struct figures *figures_to_compare(const struct model *model, const struct row *row)
{
    const struct row *old =
        model->comparison ? snapshot_matching_row(model->comparison, row, model->now) : NULL;
    return old && old->figures.completed > 0 ? &old->figures : NULL;
}

static void label_comparison(struct panel *panel, const struct model *model,
                             const struct figures *old)
{
    const struct glyphs *glyphs = panel->status.canvas->glyphs;
    const char *name = basename(model->comparison_name);
    if (!old) {
        panel_label(&panel->status, INK_MUTED, "no calls in %s", name);
        return;
    }
    panel_label(&panel->status, INK_TITLE, "%s %s: p50 %s, p99 %s", glyphs->overlay, name,
                units_duration(figures_quantile_ns(old, 0.5), glyphs->ascii).text,
                units_duration(figures_quantile_ns(old, 0.99), glyphs->ascii).text);
}

void row_draw_histogram(const struct view *view, struct canvas *canvas, struct rect area,
                        const struct row *row, const char *name)
{
    const struct model *model = view->model;
    struct arena *arena = arena_create();
    struct figures figures = model_figures(model, arena, row);
    struct model_text stretch = model_stretch_text(model);
    const char *when = stretch.text;
    /* A function that is seldom called would show an empty chart most of the time. */
    if (figures.histogram.count == 0) {
        const struct row *base = snapshot_row(model->baseline, row->id);
        figures = figures_since(arena, &row->figures, base ? &base->figures : NULL);
        when = model_totals_text(model);
    }

    struct panel panel = panel_draw(canvas, area);
    if (name)
        panel_name(&panel.title, name);
    else
        panel_label(&panel.title, STYLE_HEADING, "Latency");
    panel_label(&panel.title, INK_MUTED, "%s%s%s", when, model->thread.pid ? ", all threads" : "",
                model->net ? ", as measured" : "");
    struct histogram_chart chart = {&figures, &row->figures, figures_to_compare(model, row), false};
    if (model->comparison)
        label_comparison(&panel, model, chart.overlay);
    else if (figures.completed > 0)
        panel_label(&panel.status, INK_MUTED, "%lld %scall%s", (long long)figures.completed,
                    model_missed_calls(model, row) ? "sampled " : "",
                    figures.completed == 1 ? "" : "s");
    histogram_draw(canvas, rect_inset(panel.inside, 1, 0), &chart);
    if (figures.histogram.count == 0)
        panel_notice(canvas, panel.inside,
                     figures.untimed > 0 ? "Counted, but not timed" : "No call has returned yet",
                     "");
    arena_release(arena);
}

static bool has_rate_bounds(const struct history *history, uint32_t id, int64_t longest_ns)
{
    for (size_t i = history ? history->periods.count : 0; i-- > 0 && longest_ns > 0;) {
        const struct history_period *period = history->periods.items[i];
        const struct history_point *point = history_point(period, id);
        if (point && point->rate_at_least)
            return true;
        longest_ns -= period->to_elapsed_ns - period->from_elapsed_ns;
    }
    return false;
}

void row_draw_rate(const struct view *view, struct canvas *canvas, struct rect area, uint32_t id,
                   int64_t longest_ns)
{
    struct panel panel = panel_draw(canvas, area);
    const struct row *row = snapshot_row(view->model->now, id);
    const struct event *event = snapshot_event(view->model->now, id);
    bool sampled = row ? row_is_sampled(row) : event && event_is_sampled(event);
    panel_label(&panel.title, STYLE_HEADING, sampled ? "Rate/s" : "Rate");
    if (!sampled)
        panel_label(&panel.title, INK_MUTED, "per second");
    else
        panel_label(&panel.title, INK_WARNING, "%s",
                    has_rate_bounds(view->model->now->history, id, longest_ns) ? "at least"
                                                                               : "estimated");
    graph_rate(canvas, panel.inside, view->model->now->history, id, longest_ns);
}

void row_draw_latency(const struct view *view, struct canvas *canvas, struct rect area, uint32_t id,
                      int64_t longest_ns)
{
    struct panel panel = panel_draw(canvas, area);
    panel_label(&panel.title, style_gradient(INK_LATENCY, 1) | STYLE_BOLD, "p99");
    panel_label(&panel.title, style_gradient(INK_LATENCY, 0) | STYLE_BOLD, "p50");
    graph_latency(canvas, panel.inside, view->model->now->history, id, longest_ns);
}

void row_draw_overview(const struct view *view, struct canvas *canvas, struct rect area,
                       const struct row *row)
{
    bool has_graphs = !view->model->from_file || view->model->now->history;
    bool stacked = area.height >= STACKED_HEIGHT;
    int width = area.width;
    if (stacked && width >= FACTS_WIDTH) {
        struct panel panel = panel_draw(canvas, rect_cut_right(&area, width / 3));
        panel_label(&panel.title, STYLE_HEADING, "Detail");
        panel_label(&panel.title, INK_MUTED, "%s", model_stretch_text(view->model).text);
        row_write_facts(&(struct page){.canvas = canvas, .area = rect_inset(panel.inside, 1, 0)},
                        view->model, row);
    }
    if (has_graphs && width >= RATE_WIDTH) {
        bool beside = !stacked && width >= LATENCY_WIDTH;
        struct rect graphs = rect_cut_right(&area, area.width * (beside ? 11 : 8) / 20);
        if (stacked || beside)
            row_draw_latency(view, canvas,
                             beside ? rect_cut_right(&graphs, graphs.width / 2)
                                    : rect_cut_bottom(&graphs, graphs.height / 2),
                             row->id, ROW_RECENT_NS);
        row_draw_rate(view, canvas, graphs, row->id, ROW_RECENT_NS);
    }
    row_draw_histogram(view, canvas, area, row, row->name);
}

void row_label_thread(struct pen *title, const struct model *model)
{
    const struct thread_choice *thread = &model->thread;
    if (thread->pid)
        panel_label(title, INK_WARNING, "only %s %s %d (Esc: all)",
                    thread->tid ? "thread" : "process", thread->name,
                    thread->tid ? thread->tid : thread->pid);
}

const struct row *row_in_focus(const struct view *view)
{
    struct scene *scene = view->scene;
    if (!snapshot_row(view->model->now, scene->focus)) {
        struct view *functions = &scene->views[VIEW_FUNCTIONS];
        view_update(functions);
        vec_each(line, &functions->listing.lines)
            if (!snapshot_row(view->model->now, scene->focus))
                scene->focus = line->row_id;
    }
    return snapshot_row(view->model->now, scene->focus);
}

void row_explain_none(const struct view *view, struct canvas *canvas, struct rect area)
{
    const struct snapshot *now = view->model->now;
    const char *fact = "No functions are probed", *advice = "Press a to choose some.";
    if (!now) {
        fact = "Attaching";
        advice = "The figures appear as soon as the probes are in place.";
    } else if (view->model->thread.pid) {
        fact = "No probed function was called there";
        advice = "Press Esc to see all threads again.";
    } else if (now->events.count > 0) {
        advice = "Press 6 to see the events.";
    } else if (now->counters.count > 0) {
        advice = "Press 8 to see the counters.";
    } else if (!scene_meets(view->scene, NEEDS_TARGET)) {
        advice = "Name some next time: perfdash attach PID 'PROBE'";
    }
    view_explain_empty(view, canvas, area, fact, advice);
}
