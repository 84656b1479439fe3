#include "tui/draw/histogram.h"

#include "base/units.h"
#include "snapshot/stats.h"

#include <math.h>
#include <stdio.h>

enum {
    LABEL_SHIFT_LIMIT = 4
};

/* Positions are decimal logarithms. */
struct axis {
    double low, high;
    int width;
};

static double logarithm(int64_t value)
{
    return log10(value > 0 ? (double)value : 0.5);
}

static void axis_cover(struct axis *axis, const struct figures *figures)
{
    if (!figures || figures->histogram.count == 0)
        return;
    const struct histogram *histogram = &figures->histogram;
    axis->low = fmin(axis->low, logarithm(histogram->items[0].from_ns));
    axis->high = fmax(axis->high, logarithm(histogram->items[histogram->count - 1].to_ns));
}

static struct axis axis_for(const struct histogram_chart *chart, int width)
{
    struct axis axis = {INFINITY, -INFINITY, width};
    axis_cover(&axis, chart->figures);
    axis_cover(&axis, chart->range);
    axis_cover(&axis, chart->overlay);
    double margin = fmax(0.05, (1 - (axis.high - axis.low)) / 2);
    axis.low = floor((axis.low - margin) * 4) / 4;
    axis.high = ceil((axis.high + margin) * 4) / 4;
    return axis;
}

static double axis_position(struct axis axis, int64_t value)
{
    return (logarithm(value) - axis.low) / (axis.high - axis.low) * axis.width;
}

static int axis_column(struct axis axis, int64_t value)
{
    return layout_clamp((int)axis_position(axis, value), 0, axis.width - 1);
}

/* Each column's share of the calls. A bucket is spread over the columns that it overlaps. */
static double *column_shares(struct axis axis, const struct figures *figures)
{
    double *shares = xcalloc((size_t)axis.width, sizeof(double));
    if (!figures)
        return shares;
    double total = 0;
    vec_each(bucket, &figures->histogram)
        total += (double)bucket->count;
    vec_each(bucket, &figures->histogram) {
        double from = axis_position(axis, bucket->from_ns);
        double to = fmax(axis_position(axis, bucket->to_ns), from + 1e-6);
        for (int x = MAX((int)from, 0); x < axis.width && x < to; x++)
            shares[x] +=
                (double)bucket->count / total * (fmin(to, x + 1) - fmax(from, x)) / (to - from);
    }
    return shares;
}

/* Heights go by the square root, and are never rounded down to nothing: the tail is the point. */
static int bar_level(double share, double peak, int height)
{
    return share > 0 ? MAX((int)lround(sqrt(share / peak) * height * BAR_LEVELS), 1) : 0;
}

static void draw_bars(struct canvas *canvas, struct rect area, struct axis axis,
                      const struct histogram_chart *chart)
{
    double *shares = column_shares(axis, chart->figures);
    double *overlay = column_shares(axis, chart->overlay);
    double peak = 0;
    for (int x = 0; x < area.width; x++)
        peak = fmax(peak, fmax(shares[x], overlay[x]));

    int bottom = area.y + area.height - 1;
    for (int x = 0; x < area.width; x++) {
        unsigned style = style_gradient(INK_LATENCY, (double)x / area.width);
        int level = bar_level(shares[x], peak, area.height);
        for (int y = bottom; level > 0; y--, level -= BAR_LEVELS)
            canvas_put(canvas, area.x + x, y, style, canvas->glyphs->bars[MIN(level, BAR_LEVELS)]);
        level = bar_level(overlay[x], peak, area.height);
        if (level > 0)
            canvas_put(canvas, area.x + x, bottom - (level - 1) / BAR_LEVELS, INK_TITLE,
                       canvas->glyphs->overlay);
    }
    free(shares);
    free(overlay);
}

/* Writes `text` from column `x`, unless it would touch what is on the line already. */
static bool place_label(struct canvas *canvas, struct rect line, int x, unsigned style,
                        const char *text)
{
    int width = canvas_measure(canvas, text);
    if (x < 0 || x + width > line.width)
        return false;
    for (int i = MAX(x - 1, 0); i <= MIN(x + width, line.width - 1); i++) {
        const struct cell *cell = canvas_cell(canvas, line.x + i, line.y);
        if (!cell || cell->glyph != L' ')
            return false;
    }
    struct pen pen = pen_at(canvas, line, 0);
    pen_skip(&pen, x);
    pen_text(&pen, style, text);
    return true;
}

static struct unit_text tick_text(int64_t value, bool plain, bool ascii)
{
    static const char *const counts[] = {"", "k", "M", "G", "T", "P", "E"};
    const char *const times[] = {"ns", ascii ? "us" : "µs", "ms", "s"};
    size_t unit = 0, last = (plain ? COUNT_OF(counts) : COUNT_OF(times)) - 1;
    for (; value >= 1000 && unit < last; unit++)
        value /= 1000;
    struct unit_text text;
    snprintf(text.text, sizeof(text.text), "%lld%s", (long long)value,
             plain ? counts[unit] : times[unit]);
    return text;
}

static void draw_axis(struct canvas *canvas, struct rect line, struct axis axis, bool plain)
{
    /* Powers of ten come first; the steps between them only where a decade is wide. */
    static const int steps[] = {1, 2, 5};
    size_t step_count = axis.width / (axis.high - axis.low) >= 21 ? COUNT_OF(steps) : 1;
    for (size_t i = 0; i < step_count; i++) {
        for (int64_t power = 1; power <= INT64_MAX / 100; power *= 10) {
            double x = axis_position(axis, power * steps[i]);
            if (x >= 0 && x < axis.width)
                place_label(canvas, line, (int)x, INK_MUTED,
                            tick_text(power * steps[i], plain, canvas->glyphs->ascii).text);
        }
    }
}

static void mark_percentiles(struct canvas *canvas, struct rect labels, struct rect plot,
                             struct axis axis, const struct figures *figures)
{
    static const struct {
        const char *label;
        double quantile;
        bool needed;
    } marks[] = {
        {"p50", 0.5, true},  {"p99", 0.99, true},     {"max", 1, false},
        {"p90", 0.9, false}, {"p99.9", 0.999, false},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        int64_t value = figures_quantile_ns(figures, marks[i].quantile);
        if (value < 0)
            continue;
        int x = axis_column(axis, value), width = canvas_measure(canvas, marks[i].label);
        /* A label gives way to the right, as far as one neighbour can push it. */
        bool placed = false;
        for (int shift = 0; !placed && shift <= (marks[i].needed ? LABEL_SHIFT_LIMIT : 0); shift++)
            placed = place_label(canvas, labels, MIN(x + shift, labels.width - width), INK_TITLE,
                                 marks[i].label);
        if (placed)
            canvas_fill(canvas, (struct rect){plot.x + x, plot.y, 1, plot.height}, INK_RULE,
                        canvas->glyphs->dotted);
    }
}

void histogram_draw(struct canvas *canvas, struct rect area, const struct histogram_chart *chart)
{
    if (area.width < 4 || area.height < 3 || chart->figures->histogram.count == 0)
        return;
    struct axis axis = axis_for(chart, area.width);
    struct rect labels = rect_cut_top(&area, 1);
    draw_axis(canvas, rect_cut_bottom(&area, 1), axis, chart->plain_numbers);
    mark_percentiles(canvas, labels, area, axis, chart->figures);
    draw_bars(canvas, area, axis, chart);
}
