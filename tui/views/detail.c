/* All that is known of one function or span. */
#include "tui/views/views.h"
#include "tui/widgets/row_charts.h"
#include "tui/widgets/row_facts.h"

enum {
    SIDE_BY_SIDE_WIDTH = 140,
    LEAST_CHART_HEIGHT = 7,
};

static void write_facts(const struct view *view, struct page *page)
{
    row_write_facts(page, view->model, row_in_focus(view));
}

static void draw_charts(const struct view *view, struct canvas *canvas, struct rect *area,
                        const struct row *row)
{
    struct rect histogram, rate, latency;
    if (area->width >= SIDE_BY_SIDE_WIDTH) {
        latency = rect_cut_right(area, area->width * 11 / 20);
        histogram = rect_cut_top(&latency, latency.height * 2 / 5);
        rate = rect_cut_top(&latency, latency.height / 2);
    } else if (area->height >= 4 * LEAST_CHART_HEIGHT + 4) {
        latency = rect_cut_bottom(area, area->height * 11 / 20);
        histogram = rect_cut_top(&latency, latency.height * 11 / 20);
        rate = rect_cut_left(&latency, latency.width / 2);
    } else if (area->height >= 2 * LEAST_CHART_HEIGHT) {
        histogram = rect_cut_bottom(area, area->height / 2 + 1);
        latency = rect_cut_right(&histogram, histogram.width * 2 / 5);
        rate = rect_cut_top(&latency, latency.height / 2);
    } else {
        return;
    }
    row_draw_histogram(view, canvas, histogram, row, NULL);
    row_draw_rate(view, canvas, rate, row->id, INT64_MAX);
    row_draw_latency(view, canvas, latency, row->id, INT64_MAX);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct row *row = row_in_focus(view);
    if (row)
        draw_charts(view, canvas, &area, row);
    struct panel panel = panel_draw(canvas, area);
    if (!row) {
        row_explain_none(view, canvas, panel.inside);
        return;
    }
    panel_name(&panel.title, row->name);
    panel_label(&panel.title, INK_ACCENT, "%s", model_stretch_text(view->model).text);
    row_label_thread(&panel.title, view->model);
    view_draw_page(view, canvas, &panel, write_facts);
}

const struct view_type detail_view = {
    .title = "Detail",
    .draw = draw,
};
