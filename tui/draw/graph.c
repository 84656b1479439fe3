#include "tui/draw/graph.h"

#include "base/clock.h"
#include "tui/draw/panel.h"

#include <math.h>
#include <stdio.h>

/* A braille character is a grid of dots. */
enum {
    DOTS_ACROSS = 2,
    DOTS_DOWN = 4,
    SCALE_WIDTH = 7,
};

static size_t period_count(const struct history *history)
{
    return history ? history->periods.count : 0;
}

struct unit_text graph_span_text(int64_t ns)
{
    struct unit_text text;
    double seconds = (double)ns / NS_PER_S;
    if (seconds < 0.95)
        snprintf(text.text, sizeof(text.text), "%.0fms", seconds * 1000);
    else if (seconds < 9.95)
        snprintf(text.text, sizeof(text.text), "%.2gs", seconds);
    else if (seconds < 119.5)
        snprintf(text.text, sizeof(text.text), "%.0fs", seconds);
    else if (seconds < 7170)
        snprintf(text.text, sizeof(text.text), "%.0fm", seconds / 60);
    else
        snprintf(text.text, sizeof(text.text), "%.0fh", seconds / 3600);
    return text;
}

int64_t graph_sparkline_span_ns(const struct history *history, int width)
{
    size_t count = period_count(history), shown = MIN(count, (size_t)width);
    if (shown == 0)
        return UNKNOWN;
    return history->periods.items[count - 1]->to_elapsed_ns -
           history->periods.items[count - shown]->from_elapsed_ns;
}

static double rate_in(const struct history_period *period, uint32_t row_id)
{
    const struct history_point *point = history_point(period, row_id);
    return point && isfinite(point->rate) && point->rate > 0 ? point->rate : 0;
}

void graph_sparkline(struct pen *pen, const struct history *history, uint32_t row_id)
{
    size_t count = period_count(history), first = count - MIN(count, (size_t)pen_room(pen));
    double peak = 0;
    for (size_t i = first; i < count; i++)
        peak = fmax(peak, rate_in(history->periods.items[i], row_id));
    pen_skip(pen, pen_room(pen) - (int)(count - first));
    for (size_t i = first; i < count && peak > 0; i++) {
        double share = rate_in(history->periods.items[i], row_id) / peak;
        /* One level short of a full cell, so that the rows do not run into each other. */
        int level = (int)ceil(share * (BAR_LEVELS - 2));
        const struct history_point *point = history_point(history->periods.items[i], row_id);
        canvas_put(pen->canvas, pen->x++, pen->y,
                   point && point->rate_at_least ? INK_MUTED
                                                 : style_gradient(INK_RATE, share * 0.8),
                   pen->canvas->glyphs->bars[level]);
    }
}

/* One column of dots. Where it covers several periods, it has the worst of their latencies. */
struct sample {
    double calls, seconds;
    int64_t p50_ns, p99_ns;
};

struct graph {
    struct canvas *canvas;
    struct rect scale, plot;
    int count; /* of samples */
    struct sample *samples;
    uint8_t *dots; /* the braille pattern of each cell */
};

static int64_t window_ns(const struct history *history, int64_t longest_ns)
{
    static const int steps_s[] = {10, 30, 60, 120, 300, 600, 1200, 1800, 3600};
    int64_t span_ns = MIN(graph_sparkline_span_ns(history, INT32_MAX), longest_ns);
    for (size_t i = 0; i < COUNT_OF(steps_s); i++)
        if (span_ns <= steps_s[i] * NS_PER_S)
            return steps_s[i] * NS_PER_S;
    return span_ns;
}

static void take_samples(struct graph *graph, const struct history *history, uint32_t row_id,
                         int64_t window)
{
    double end_ns = (double)history->periods.items[history->periods.count - 1]->to_elapsed_ns;
    double step_ns = (double)window / graph->count, start_ns = end_ns - (double)window;
    vec_each(entry, &history->periods) {
        double from = fmax(((double)(*entry)->from_elapsed_ns - start_ns) / step_ns, 0);
        double to = fmin(((double)(*entry)->to_elapsed_ns - start_ns) / step_ns, graph->count);
        if (from >= to)
            continue;
        const struct history_point *point = history_point(*entry, row_id);
        for (int x = (int)from; x < to; x++) {
            struct sample *sample = &graph->samples[x];
            double seconds = (fmin(to, x + 1) - fmax(from, x)) * step_ns / NS_PER_S;
            sample->seconds += seconds;
            sample->calls += seconds * rate_in(*entry, row_id);
            if (point && point->completed > 0) {
                sample->p50_ns = MAX(sample->p50_ns, point->p50_ns);
                sample->p99_ns = MAX(sample->p99_ns, point->p99_ns);
            }
        }
    }
}

static bool graph_init(struct graph *graph, struct canvas *canvas, struct rect area,
                       const struct history *history, uint32_t row_id, int64_t longest_ns)
{
    if (period_count(history) == 0) {
        panel_notice(canvas, area, "No history", "");
        return false;
    }
    if (area.width < SCALE_WIDTH + 4 || area.height < 2)
        return false;
    struct rect axis = rect_cut_bottom(&area, 1);
    rect_cut_left(&axis, SCALE_WIDTH);
    *graph = (struct graph){.canvas = canvas, .scale = rect_cut_left(&area, SCALE_WIDTH)};
    graph->scale.width--;
    graph->plot = area;
    graph->count = area.width * DOTS_ACROSS;
    graph->samples = xcalloc((size_t)graph->count, sizeof(struct sample));
    graph->dots = xcalloc((size_t)area.width, (size_t)area.height);

    int64_t window = window_ns(history, longest_ns);
    take_samples(graph, history, row_id, window);
    struct pen pen = pen_at(canvas, axis, 0);
    pen_right(&pen, INK_MUTED, "now");
    pen_printf(&pen, INK_MUTED, "-%s", graph_span_text(window).text);
    return true;
}

static void graph_finish(struct graph *graph)
{
    free(graph->samples);
    free(graph->dots);
}

/* The dot at `share` of the plot's height, counted from the bottom. */
static int dot_height(const struct graph *graph, double share)
{
    return (int)lround(fmin(fmax(share, 0), 1) * (graph->plot.height * DOTS_DOWN - 1));
}

static const char *ascii_dots(uint8_t pattern)
{
    bool upper = pattern & 0x1b, lower = pattern & 0xe4;
    if (upper && lower)
        return ":";
    return upper ? "'" : ".";
}

/* Sets the dots of one column between two heights. A gradient ink follows the height. */
static void draw_dots(struct graph *graph, int x, int from, int to, enum ink ink, bool gradient)
{
    static const uint8_t bits[DOTS_ACROSS][DOTS_DOWN] = {{0x40, 0x04, 0x02, 0x01},
                                                         {0x80, 0x20, 0x10, 0x08}};
    struct rect plot = graph->plot;
    for (int height = MIN(from, to); height <= MAX(from, to); height++) {
        int column = x / DOTS_ACROSS, line = height / DOTS_DOWN;
        uint8_t *pattern = &graph->dots[line * plot.width + column];
        *pattern |= bits[x % DOTS_ACROSS][height % DOTS_DOWN];
        /* U+2800 plus the pattern, in UTF-8. */
        const char braille[] = {(char)0xe2, (char)(0xa0 | *pattern >> 6),
                                (char)(0x80 | (*pattern & 0x3f)), '\0'};
        canvas_put(graph->canvas, plot.x + column, plot.y + plot.height - 1 - line,
                   gradient ? style_gradient(ink, (line + 0.5) / plot.height) : ink,
                   graph->canvas->glyphs->ascii ? ascii_dots(*pattern) : braille);
    }
}

static void draw_scale(const struct graph *graph, const char *top, const char *bottom)
{
    struct pen pen = pen_at(graph->canvas, graph->scale, 0);
    pen_right(&pen, INK_MUTED, top);
    pen = pen_at(graph->canvas, graph->scale, MAX(graph->scale.height - 1, 1));
    pen_right(&pen, INK_MUTED, bottom);
}

static double sample_rate(const struct sample *sample)
{
    return sample->seconds > 0 ? sample->calls / sample->seconds : 0;
}

void graph_rate(struct canvas *canvas, struct rect area, const struct history *history,
                uint32_t row_id, int64_t longest_ns)
{
    struct graph graph;
    if (!graph_init(&graph, canvas, area, history, row_id, longest_ns))
        return;
    double peak = 0;
    for (int x = 0; x < graph.count; x++)
        peak = fmax(peak, sample_rate(&graph.samples[x]));
    for (int x = 0; x < graph.count; x++) {
        double rate = sample_rate(&graph.samples[x]);
        if (rate > 0)
            draw_dots(&graph, x, 0, dot_height(&graph, rate / peak), INK_RATE, true);
        else if (graph.samples[x].seconds > 0)
            draw_dots(&graph, x, 0, 0, INK_RULE, false);
    }
    draw_scale(&graph, peak > 0 ? units_rate(peak).text : "", "0");
    graph_finish(&graph);
}

static void draw_latency_line(struct graph *graph, bool p99, double low_ns, double high_ns)
{
    int previous = -1;
    for (int x = 0; x < graph->count; x++) {
        double ns = (double)(p99 ? graph->samples[x].p99_ns : graph->samples[x].p50_ns);
        int height = ns > 0 ? dot_height(graph, log(ns / low_ns) / log(high_ns / low_ns)) : -1;
        if (height >= 0)
            draw_dots(graph, x, previous >= 0 ? previous : height, height,
                      style_gradient(INK_LATENCY, p99), false);
        previous = height;
    }
}

void graph_latency(struct canvas *canvas, struct rect area, const struct history *history,
                   uint32_t row_id, int64_t longest_ns)
{
    struct graph graph;
    if (!graph_init(&graph, canvas, area, history, row_id, longest_ns))
        return;
    int64_t low_ns = INT64_MAX, high_ns = 0;
    for (int x = 0; x < graph.count; x++) {
        if (graph.samples[x].p50_ns > 0)
            low_ns = MIN(low_ns, graph.samples[x].p50_ns);
        high_ns = MAX(high_ns, graph.samples[x].p99_ns);
    }
    if (high_ns > 1) {
        /* At least a factor of two, or noise would fill the graph. */
        low_ns = MIN(low_ns, high_ns / 2);
        draw_latency_line(&graph, false, (double)low_ns, (double)high_ns);
        draw_latency_line(&graph, true, (double)low_ns, (double)high_ns);
        draw_scale(&graph, units_duration(high_ns, canvas->glyphs->ascii).text,
                   units_duration(low_ns, canvas->glyphs->ascii).text);
    }
    graph_finish(&graph);
}
