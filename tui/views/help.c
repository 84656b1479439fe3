/* The keys, from their table; the marks; and what the header has only counted. */
#include "base/units.h"
#include "tui/views/views.h"
#include "tui/widgets/row_charts.h"
#include "tui/widgets/row_facts.h"

#include <stdio.h>

enum {
    KEY_WIDTH = 11,
    COLUMN_WIDTH = 45,
    NARROW_COLUMN_WIDTH = 37,
};

static const char *const loss_meanings[LOSS_COUNT] = {
    [LOST_LOG_RECORDS] = "rows missing from the call log",
    [LOST_OPEN_CALLS] = "calls untimed: too many were open",
    [LOST_DEEP_CALLS] = "calls untimed: nested too deeply",
    [LOST_HISTOGRAM] = "calls untimed: no memory for histograms",
    [LOST_THREADS] = "probe hits ignored: too many threads",
    [LOST_THREAD_ROWS] = "calls missing from the figures by thread",
    [LOST_TREE_PATHS] = "calls missing from the tree",
    [LOST_SLOW_CALLS] = "candidates for the slowest calls",
    [LOST_STACKS] = "slow calls kept without their stack",
    [LOST_FIELDS] = "calls whose fields were not kept",
    [LOST_PROCESSES] = "processes that could not be followed",
    [LOST_PROCESS_EVENTS] = "forks, execs and exits noticed late",
    [LOST_CALLERS] = "calls missing from the callers",
    [LOST_SAMPLES] = "looks at threads for long calls",
    [LOST_EXPLANATIONS] = "explanations of slow calls, in part",
    [LOST_EVENTS] = ".NET events that the runtime had no room for",
};

static void write_entry(struct page *page, unsigned style, const char *key, const char *meaning)
{
    struct pen pen = page_line(page), rest = pen;
    pen_text(&pen, style, key);
    pen_skip(&rest, KEY_WIDTH);
    pen_text(&rest, INK_TEXT, meaning);
}

static void write_session(const struct snapshot *now, struct page *page)
{
    bool titled = false;
    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        if (now->lost[loss] <= 0)
            continue;
        if (!titled)
            page_heading(page, "Lost");
        titled = true;
        write_entry(page, STYLE_ALARM, units_count(now->lost[loss]).text,
                    loss_meanings[loss] ? loss_meanings[loss] : loss_name(loss));
    }
    if (now->notes.count > 0)
        page_heading(page, "Notes");
    vec_each(note, &now->notes)
        page_paragraph(page, NULL, INK_WARNING, *note);
}

static void write_keys(const struct view *view, struct page *page, enum key_group group)
{
    size_t count = 0;
    const struct binding *bindings = keys_table(&count);
    page_heading(page, key_group_title(group));
    for (const struct binding *binding = bindings; binding < bindings + count; binding++)
        if (binding->group == group && binding->shown)
            write_entry(page, scene_meets(view->scene, binding->need) ? STYLE_KEY : INK_MUTED,
                        binding->shown, binding->help);
}

static void write_marks(struct page *page)
{
    const struct glyphs *glyphs = page->canvas->glyphs;
    page_heading(page, "Marks");
    write_entry(page, STYLE_ALARM, "!", "a call is stuck: open for longer than --stuck");
    write_entry(page, INK_WARNING, "*", "the row has notes: Enter shows them");
    for (enum row_state state = ROW_SAMPLED; state <= ROW_REMOVED; state++)
        write_entry(page, INK_WARNING, row_state_flag(state, glyphs), row_state_meaning(state));
    write_entry(page, INK_TEXT, "~20k", "an estimate from the sampled calls; a rate is within 25%");
    char bound[16];
    snprintf(bound, sizeof(bound), "%s20k", glyphs->at_least);
    write_entry(page, INK_TEXT, bound, "at least: calls, or the start of this one, were not seen");
    write_entry(page, INK_MUTED, glyphs->bars[BAR_LEVELS / 2],
                "a grey bar in a trend is a lower bound");
    write_entry(page, INK_TEXT, glyphs->near_floor,
                "half of the time is the probes' own; of a slow call, a quarter");
    write_entry(page, INK_TEXT, CALLEES_MARK "2.5s",
                "a SELF that includes callees which have no probes");
    write_entry(page, INK_TEXT, "-", "unknown, which is not zero");

    page_heading(page, "Overhead");
    page_paragraph(page, NULL, INK_TEXT, "The header shows " OVERHEAD_MEANING ".");

    page_heading(page, "Columns");
    for (const struct column *column = functions_view.columns + 1; column->title; column++)
        if (column->help)
            write_entry(page, INK_TITLE, column->title, column->help);
    page_heading(page, "Mouse");
    page_paragraph(page, NULL, INK_TEXT,
                   "Click a line to select it and again to open it. Titles sort; tabs and the keys "
                   "in the footer work too. Hold Shift to select text.");
}

static void write_help(const struct view *view, struct page *page)
{
    if (view->model->now)
        write_session(view->model->now, page);
    if (page->area.width < 2 * NARROW_COLUMN_WIDTH) {
        for (enum key_group group = 0; group < KEY_GROUP_COUNT; group++)
            write_keys(view, page, group);
    } else {
        struct page right = *page, left = *page;
        left.area = rect_cut_left(&right.area, MIN(page->area.width / 2, COLUMN_WIDTH));
        write_keys(view, &left, KEYS_MOVING);
        write_keys(view, &left, KEYS_SESSION);
        write_keys(view, &right, KEYS_PROBING);
        write_keys(view, &right, KEYS_LOOKING);
        page->length = MAX(left.length, right.length);
    }
    write_marks(page);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    struct panel panel = panel_draw(canvas, area);
    panel_label(&panel.title, STYLE_HEADING, "Help");
    panel_label(&panel.title, INK_MUTED, "perfdash %s", PERFDASH_VERSION);
    view_draw_page(view, canvas, &panel, write_help);
}

const struct view_type help_view = {
    .title = "Help",
    .draw = draw,
};
