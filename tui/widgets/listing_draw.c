/* How a listing shares its width among its columns, and draws them. */
#include "tui/widgets/listing.h"

#include "tui/draw/graph.h"

#include <stdio.h>

enum {
    MARGIN_WIDTH = 1, /* for a line's flag; the cursor takes the gap before the first column */
    INDENT_WIDTH = 2,
    ROOMY_GAP = 6,
};

struct arrangement {
    int count;
    struct slot slots[COLUMN_LIMIT]; /* each includes the gap on its left */
};

/* Text that starts right after the end of a number needs a wider gap. */
static int gap_before(const struct listing *listing, int index)
{
    return index > 0 && (listing->columns[index].flags & COLUMN_TEXT) ? 2 : 1;
}

static void grow(struct slot *slot, int widest, int *spare)
{
    int extra = slot->dropped ? 0 : layout_clamp(widest - slot->width, 0, MAX(*spare, 0));
    slot->width += extra;
    *spare -= extra;
}

static struct arrangement arrange(const struct listing *listing, int width)
{
    struct arrangement result = {0};
    struct slot *main = &result.slots[0];
    int longest = (int)MIN(listing->longest_name, (size_t)width);
    for (const struct column *column = listing->columns; column->title; column++) {
        int index = result.count++;
        struct slot *slot = &result.slots[index];
        *slot = (struct slot){column->width + gap_before(listing, index), column->priority,
                              listing->hidden & 1U << index};
        slot->dropped |= (column->flags & COLUMN_SPARKLINE) && !listing->history;
        if (index == listing->sort)
            slot->priority = MIN(slot->priority, 1);
        if (column->flags & COLUMN_MAIN) {
            int share =
                listing->has_long_values ? width * 2 / 5 : MAX(width * 2 / 9, width * 2 / 5 - 20);
            main = slot;
            slot->width = MAX(column->width, MIN(longest, share)) + gap_before(listing, index);
        }
    }
    int spare = layout_fit(result.slots, (size_t)result.count, width);
    grow(main, MIN(longest + 2, width / 2), &spare);
    for (int i = 0; i < result.count; i++)
        grow(&result.slots[i], listing->columns[i].widest + gap_before(listing, i), &spare);
    /* A very wide first column would part the names from their figures. */
    grow(main, longest + ROOMY_GAP, &spare);
    for (int i = 0; i < result.count * ROOMY_GAP; i++) {
        struct slot *slot = &result.slots[i % result.count];
        grow(slot, slot->width + 1, &spare);
    }
    main->width = MAX(main->width + MIN(spare, 0), 1);
    return result;
}

static void draw_title(const struct listing *listing, struct pen pen, int index)
{
    const struct column *column = &listing->columns[index];
    const struct glyphs *glyphs = pen.canvas->glyphs;
    bool on_left = column->flags & (COLUMN_TEXT | COLUMN_SPARKLINE);
    bool sorted = index == listing->sort;
    const char *arrow = on_left != listing->inverted ? glyphs->ascending : glyphs->descending;
    int64_t span_ns = graph_sparkline_span_ns(listing->history, pen_room(&pen));
    char title[64];
    if ((column->flags & COLUMN_SPARKLINE) && span_ns > 0)
        snprintf(title, sizeof(title), "LAST %s", graph_span_text(span_ns).text);
    else
        snprintf(title, sizeof(title), "%s%s", column->title, sorted ? arrow : "");

    unsigned style = sorted ? STYLE_KEY : STYLE_HEADING;
    if (column->flags & COLUMN_TEXT) {
        pen_text(&pen, style, title);
    } else {
        pen.x -= sorted;
        pen_right(&pen, style, title);
    }
}

static void draw_indent(struct pen *pen, const struct line *line, unsigned style)
{
    const struct glyphs *glyphs = pen->canvas->glyphs;
    pen_skip(pen, MIN(line->depth * INDENT_WIDTH, pen_room(pen) * 3 / 5));
    if (line->fold == FOLD_LEAF)
        pen_skip(pen, INDENT_WIDTH);
    else if (line->fold != FOLD_NONE)
        pen_printf(pen, style ? style : INK_ACCENT, "%s ",
                   line->fold == FOLD_OPEN ? glyphs->open : glyphs->closed);
}

/* Draws the titles if `line` is NULL. */
static void draw_line(const struct listing *listing, const struct arrangement *arrangement,
                      struct canvas *canvas, struct rect area, const struct line *line)
{
    struct rect margin = rect_cut_left(&area, MARGIN_WIDTH);
    if (line && line->flag) {
        struct pen pen = pen_at(canvas, margin, 0);
        pen_text(&pen, line->style ? line->style : INK_WARNING, line->flag);
    }
    for (int i = 0; i < arrangement->count; i++) {
        if (arrangement->slots[i].dropped)
            continue;
        struct rect cell = rect_cut_left(&area, arrangement->slots[i].width);
        struct pen pen = pen_at(canvas, cell, 0);
        pen_skip(&pen, gap_before(listing, i));
        if (!line) {
            draw_title(listing, pen, i);
            canvas_add_hotspot(canvas, cell, ACTION_SORT_BY, i);
            continue;
        }
        if (listing->columns[i].flags & COLUMN_MAIN)
            draw_indent(&pen, line, line->style);
        struct datum datum = listing->cell(listing->context, line, i);
        datum_draw(&pen, &datum, line->style);
    }
}

/* It lies on the frame, just outside the listing. */
static void draw_scrollbar(const struct listing *listing, struct canvas *canvas, struct rect area)
{
    size_t count = listing->lines.count, page = (size_t)area.height;
    if (count <= page || page == 0)
        return;
    size_t length = MAX(page * page / count, 1);
    size_t start = listing->first_drawn * (page - length) / (count - page);
    struct rect thumb = {area.x + area.width, area.y + (int)start, 1, (int)length};
    canvas_fill(canvas, thumb, INK_ACCENT, canvas->glyphs->thumb);
}

void listing_draw(struct listing *listing, struct canvas *canvas, struct rect area)
{
    struct arrangement arrangement = arrange(listing, area.width - MARGIN_WIDTH - 1);
    listing->shown = 0;
    for (int i = 0; i < arrangement.count; i++)
        listing->shown |= (unsigned)!arrangement.slots[i].dropped << i;
    draw_line(listing, &arrangement, canvas, rect_cut_top(&area, 1), NULL);

    listing->page = area.height;
    listing->first_drawn = listing_first_in_sight(listing, listing->top);
    draw_scrollbar(listing, canvas, area);
    for (size_t i = listing->first_drawn; i < listing->lines.count && area.height > 0; i++) {
        struct rect strip = rect_cut_top(&area, 1);
        draw_line(listing, &arrangement, canvas, strip, &listing->lines.items[i]);
        canvas_add_hotspot(canvas, strip, ACTION_SELECT, (int)i);
        if (i == listing->cursor) {
            canvas_put(canvas, strip.x + MARGIN_WIDTH, strip.y, INK_TEXT, canvas->glyphs->cursor);
            canvas_emphasize(canvas, strip, STYLE_SELECTED);
        }
    }
}
