#include "tui/draw/panel.h"

#include "tui/draw/name.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MARGIN_WIDTH = 10,
    NOTICE_WIDTH = 64,
    PARAGRAPH_LIMIT_LINES = 200,
};

struct panel panel_draw(struct canvas *canvas, struct rect area)
{
    struct rect edges = rect_inset(area, 2, 0);
    struct panel panel = {
        .inside = rect_inset(area, 1, 1),
        .title = pen_at(canvas, edges, 0),
        .status = pen_at(canvas, edges, area.height - 1),
    };
    if (area.width < 2 || area.height < 2)
        return panel;

    const struct glyphs *glyphs = canvas->glyphs;
    int right = area.x + area.width - 1, bottom = area.y + area.height - 1;
    canvas_fill(canvas, area, INK_FRAME, glyphs->horizontal);
    canvas_fill(canvas, rect_inset(area, 0, 1), INK_FRAME, glyphs->vertical);
    canvas_fill(canvas, panel.inside, INK_TEXT, " ");
    canvas_put(canvas, area.x, area.y, INK_FRAME, glyphs->top_left);
    canvas_put(canvas, right, area.y, INK_FRAME, glyphs->top_right);
    canvas_put(canvas, area.x, bottom, INK_FRAME, glyphs->bottom_left);
    canvas_put(canvas, right, bottom, INK_FRAME, glyphs->bottom_right);
    return panel;
}

void panel_label(struct pen *edge, unsigned style, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    /* The stump of a label says nothing. */
    if (pen_room(edge) < MIN(canvas_measure(edge->canvas, text) + 2, 20))
        return;
    pen_printf(edge, style, " %s ", text);
    pen_skip(edge, 1);
}

void panel_name(struct pen *edge, const char *name)
{
    int width = pen_room(edge) * 3 / 5;
    pen_text(edge, INK_TEXT, " ");
    pen_name(edge, STYLE_HEADING, name, width);
    pen_text(edge, INK_TEXT, " ");
    pen_skip(edge, 1);
}

/* A pen that wraps like `pen` and leaves no trace. */
static struct pen out_of_sight(struct pen pen)
{
    pen.y = -1;
    return pen;
}

void panel_notice(struct canvas *canvas, struct rect area, const char *fact, const char *advice)
{
    area = rect_inset(area, MAX((area.width - NOTICE_WIDTH) / 2, 1), 0);
    int line = MAX(area.height / 2 - 2, area.height > 2);
    struct pen pen = pen_at(canvas, area, line++);
    pen_center(&pen, *advice ? STYLE_HEADING : INK_MUTED, fact);
    while (*advice && line < area.height) {
        pen = pen_at(canvas, area, line++);
        struct pen trial = out_of_sight(pen);
        pen_words(&trial, INK_MUTED, advice);
        int margin = pen_room(&trial) / 2;
        pen_skip(&pen, margin);
        advice += pen_words(&pen, INK_MUTED, advice);
    }
}

struct pen page_line(struct page *page)
{
    return pen_at(page->canvas, page->area, page->length++ - page->scroll);
}

struct pen page_labelled(struct page *page, const char *label)
{
    struct pen pen = page_line(page), margin = pen;
    pen_skip(&pen, MARGIN_WIDTH);
    margin.end = MAX(pen.x - 1, margin.x);
    pen_text(&margin, INK_MUTED, label);
    return pen;
}

void page_paragraph(struct page *page, const char *label, unsigned style, const char *text)
{
    int lines = 0;
    do {
        struct pen pen = label ? page_labelled(page, lines ? "" : label) : page_line(page);
        if (pen_room(&pen) == 0)
            pen = (struct pen){page->canvas, label ? MARGIN_WIDTH : 0, -1, page->area.width};
        text += pen_words(&pen, style, text);
    } while (*text && ++lines < PARAGRAPH_LIMIT_LINES);
}

void page_heading(struct page *page, const char *text)
{
    page->length += page->length > 0;
    struct pen pen = page_line(page);
    pen_text(&pen, STYLE_HEADING, text);
}

int page_lines_below(const struct page *page)
{
    return MAX(page->length - page->scroll - page->area.height, 0);
}
