#include "tui/model/datum.h"

#include "base/clock.h"
#include "base/units.h"
#include "snapshot/counter_stats.h"
#include "tui/draw/graph.h"
#include "tui/draw/name.h"

#include <math.h>
#include <stdio.h>

struct datum datum_text(const char *text, unsigned style)
{
    return (struct datum){text ? DATUM_TEXT : DATUM_NONE, style, .text = text};
}

struct datum datum_name(const char *name, const char *badge)
{
    return (struct datum){DATUM_NAME, .text = name, .mark = badge};
}

unsigned duration_style(int64_t ns)
{
    /* From a microsecond to a second. */
    return ns < 0 ? INK_MUTED : style_gradient(INK_LATENCY, (log10((double)ns + 1) - 3) / 6);
}

struct datum datum_whole(enum datum_kind kind, int64_t value)
{
    unsigned style = value > 0 ? INK_TEXT : INK_MUTED;
    return (struct datum){kind, kind == DATUM_DURATION && value ? duration_style(value) : style,
                          .whole = value};
}

struct datum datum_total(int64_t ns)
{
    return (struct datum){DATUM_DURATION, ns > 0 ? INK_TEXT : INK_MUTED, .whole = ns};
}

struct datum datum_real(enum datum_kind kind, double value)
{
    return (struct datum){kind, value > 0 ? INK_TEXT : INK_MUTED,
                          .real = isfinite(value) ? value : UNKNOWN};
}

struct datum datum_quantity(double value)
{
    if (!isfinite(value))
        return (struct datum){0};
    return (struct datum){DATUM_QUANTITY, value != 0 ? INK_TEXT : INK_MUTED, .real = value};
}

struct datum datum_marked(struct datum datum, const char *mark)
{
    datum.mark = datum_is_known(&datum) ? mark : NULL;
    return datum;
}

struct datum datum_at_least(struct datum datum, bool at_least)
{
    datum.accuracy = accuracy_of_bound(at_least);
    return datum;
}

struct datum datum_within(struct datum datum, enum accuracy accuracy)
{
    datum.accuracy = accuracy_worst(datum.accuracy, accuracy);
    return datum;
}

struct datum datum_self(struct datum datum, bool includes_callees)
{
    datum.includes_callees = includes_callees && datum.whole > 0;
    return datum;
}

struct datum datum_estimate(enum datum_kind kind, struct estimate estimate)
{
    double shown = estimate_shown(estimate);
    int64_t whole = llround(fmin(shown, 9e18));
    struct datum datum = datum_real(kind, shown);
    if (kind == DATUM_DURATION)
        datum = datum_total(whole);
    else if (kind == DATUM_COUNT)
        datum = datum_whole(kind, whole);
    datum.accuracy = estimate_accuracy(estimate);
    return datum;
}

const char *accuracy_glyph(enum accuracy accuracy, const struct glyphs *glyphs)
{
    return accuracy == ACCURACY_AT_LEAST ? glyphs->at_least : accuracy_mark(accuracy);
}

struct datum datum_sparkline(const struct history *history, uint32_t id)
{
    return (struct datum){DATUM_SPARKLINE, .whole = id, .history = history};
}

bool datum_is_known(const struct datum *datum)
{
    return datum->kind != DATUM_NONE && datum->whole >= 0 &&
           (datum->real >= 0 || datum->kind == DATUM_QUANTITY);
}

double datum_number(const struct datum *datum)
{
    return (double)datum->whole + datum->real;
}

static void draw_name(struct pen *pen, const struct datum *datum, unsigned style)
{
    pen_name(pen, style, datum->text, pen_room(pen));
    if (datum->mark && canvas_measure(pen->canvas, datum->mark) < pen_room(pen))
        pen_printf(pen, style == STYLE_ALARM ? style : INK_MUTED, " %s", datum->mark);
}

static void draw_meter(struct pen *pen, double share)
{
    const struct glyphs *glyphs = pen->canvas->glyphs;
    int width = pen_room(pen), full = (int)lround(fmin(share, 1) * width);
    for (int i = 0; i < width && share >= 0; i++)
        pen_text(pen, i < full ? style_gradient(INK_LATENCY, (double)i / width) : INK_RULE,
                 i < full ? glyphs->meter_full : glyphs->meter_empty);
}

static struct unit_text number_text(const struct datum *datum, bool ascii)
{
    struct unit_text text = {"-"};
    if (!datum_is_known(datum))
        return text;
    switch (datum->kind) {
    case DATUM_COUNT:
        return units_count(datum->whole);
    case DATUM_DURATION:
        return units_duration(datum->whole, ascii);
    case DATUM_RATE:
        return units_rate(datum->real);
    case DATUM_QUANTITY:
        return counter_format_short(datum->real);
    case DATUM_PERCENT:
        return units_percent(datum->real);
    case DATUM_TIME_OF_DAY:
        snprintf(text.text, sizeof(text.text), "%.20s",
                 clock_format_time_of_day(datum->whole, 3).text);
        return text;
    default:
        snprintf(text.text, sizeof(text.text), "%lld", (long long)datum->whole);
        return text;
    }
}

static void draw_number(struct pen *pen, const struct datum *datum, unsigned style)
{
    struct unit_text text = number_text(datum, pen->canvas->glyphs->ascii);
    if (canvas_measure(pen->canvas, text.text) > pen_room(pen))
        pen_text(pen, style, text.text);
    pen_right(pen, style, text.text);
    if (datum->includes_callees)
        pen_right(pen, style, CALLEES_MARK);
    const char *mark =
        datum->mark ? datum->mark : accuracy_glyph(datum->accuracy, pen->canvas->glyphs);
    if (*mark && datum_is_known(datum)) {
        /* It may take the gap between columns. */
        pen->x--;
        pen_right(pen, style, mark);
    }
}

void datum_draw(struct pen *pen, const struct datum *datum, unsigned style)
{
    style = style ? style : datum->style;
    switch (datum->kind) {
    case DATUM_NONE:
        break;
    case DATUM_TEXT:
        pen_text(pen, style, datum->text);
        break;
    case DATUM_NAME:
        draw_name(pen, datum, style);
        break;
    case DATUM_METER:
        draw_meter(pen, datum->real);
        break;
    case DATUM_SPARKLINE:
        graph_sparkline(pen, datum->history, (uint32_t)datum->whole);
        break;
    default:
        draw_number(pen, datum, style);
    }
}
