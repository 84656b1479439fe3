/* The calls that have not returned, oldest first. */
#include "base/units.h"
#include "tui/draw/name.h"
#include "tui/views/views.h"
#include "tui/widgets/call_details.h"
#include "tui/widgets/row_charts.h"
#include "tui/widgets/why_details.h"

#include <limits.h>

enum {
    NAME,
    AGE,
    WHY,
    STATE,
    THREAD,
    TID,
    NOW_IN,
    FIELDS,
};

static const struct column columns[] = {
    [NAME] = {"FUNCTION", 16, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "name"},
    [AGE] = {"AGE", 8, 0, 0, 0, "time since the call began"},
    [WHY] = {"WHY", 24, 1, COLUMN_TEXT, 44, "what has taken most of its time"},
    [STATE] = {"STATE", 9, 2, COLUMN_TEXT, 0, "what the thread is doing"},
    [THREAD] = {"THREAD", 12, 1, COLUMN_TEXT, 15, "thread name"},
    [TID] = {"TID", 7, 4, 0, 0, "thread id"},
    [NOW_IN] = {"NOW IN", 12, 5, COLUMN_TEXT, 28, "the innermost function on its stack"},
    [FIELDS] = {"FIELDS", 14, 3, COLUMN_TEXT, 200, "captured arguments"},
    {0},
};

struct entry {
    const struct open_call *call;
    const char *fields, *cause;
};

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct entry *entry = line->item;
    const struct open_call *call = entry->call;
    switch (column) {
    case NAME:
        return datum_name(call->function, call->stuck ? "STUCK" : NULL);
    case AGE:
        return datum_at_least(datum_whole(DATUM_DURATION, call->age_ns),
                              call->before_attach || call->at_least);
    case WHY:
        return datum_text(entry->cause, INK_TEXT);
    case STATE:
        return datum_text(call->state ? call->state : "-", INK_TEXT);
    case THREAD:
        return datum_text(call->thread, INK_TEXT);
    case TID:
        return datum_whole(DATUM_NUMBER, call->tid);
    case NOW_IN:
        return datum_text(call->stack.count ? call->stack.items[0]->function : NULL, INK_MUTED);
    default:
        return datum_text(entry->fields, INK_ACCENT);
    }
}

static void build(struct view *view)
{
    if (!view->model->now)
        return;
    view->listing.hidden = 1U << FIELDS | 1U << WHY;
    vec_each(call, &view->model->now->open_calls) {
        struct entry *entry = arena_new(view->arena, struct entry, 1);
        *entry = (struct entry){call, evidence_fields_text(view->arena, &call->fields),
                                why_cause_text(view->arena, &call->why)};
        if (!model_shows_thread(view->model, call->pid, call->tid) ||
            !VIEW_ADMITS(view, call->function, call->thread, call->state, entry->fields,
                         entry->cause))
            continue;
        view->listing.hidden &=
            ~((entry->fields ? 1U << FIELDS : 0) | (entry->cause ? 1U << WHY : 0));
        uint64_t key =
            hash_number(hash_number(call->id, (uint64_t)call->tid), (uint64_t)call->depth);
        vec_push(&view->listing.lines, (struct line){
                                           .key = key,
                                           .row_id = call->row_id,
                                           .depth = layout_clamp(call->depth, 0, 8),
                                           .style = call->stuck ? STYLE_ALARM : 0,
                                           .flag = call->stuck ? "!" : NULL,
                                           .weight = -(int64_t)call->depth,
                                           .item = entry,
                                       });
    }
    listing_sort(&view->listing, &view->listing.lines);
}

static void write_enclosing(const struct view *view, const struct open_call *call,
                            struct page *page)
{
    const struct open_call *outer = NULL;
    vec_each(other, &view->model->now->open_calls)
        if (other->tid == call->tid && other->depth + 1L == call->depth)
            outer = other;
    if (call->depth <= 0)
        return;
    struct pen pen = page_labelled(page, "Nesting");
    pen_printf(&pen, INK_TEXT, "%d deep", call->depth);
    if (outer) {
        pen_text(&pen, INK_TEXT, ", inside ");
        pen_name(&pen, INK_TEXT, outer->function, pen_room(&pen));
    }
}

static void describe(const struct view *view, const struct line *line, struct page *page)
{
    const struct open_call *call = ((const struct entry *)line->item)->call;
    const struct row *row = snapshot_row(view->model->now, call->row_id);
    bool ascii = view->scene->glyphs->ascii;
    why_write(page, &call->why, call->age_ns, view->zoomed);
    struct pen pen = page_labelled(page, "Open for");
    pen_printf(&pen, duration_style(call->age_ns) | STYLE_BOLD, "%s%s",
               call->before_attach || call->at_least ? "at least " : "",
               units_duration(call->age_ns, ascii).text);
    if (call->before_attach)
        pen_text(&pen, INK_TEXT, ": it began before attach");
    else if (call->at_least)
        pen_text(&pen, INK_TEXT, ": its probes were out");
    if (call->stuck)
        pen_text(&pen, STYLE_ALARM, "  STUCK");
    if (row && row->stuck_after_ns > 0)
        pen_printf(&pen, INK_MUTED, "  (limit %s)",
                   units_duration(row->stuck_after_ns, ascii).text);
    evidence_write_stopped(page, call->stopped_ns, "which does not count towards the limit");
    pen = page_labelled(page, "Thread");
    evidence_write_thread(&pen, call->thread, call->pid, call->tid);
    if (call->state)
        pen_printf(&pen, INK_TEXT, ", %s", call->state);
    if (call->origin)
        page_paragraph(page, "Origin", INK_TEXT, call->origin);
    write_enclosing(view, call, page);
    evidence_write_fields(page, &call->fields);
    if (!view->zoomed)
        why_write_lead_stacks(page, &call->why);
    evidence_write_stack(page, &call->stack, "none was taken: the call is young, or on the move");
}

/* Above the calls. Where there are none, it also has room for the threads' stacks. */
static void draw_deadlocks(const struct view *view, struct canvas *canvas, struct rect *area)
{
    const struct snapshot *now = view->model->now;
    if (!now || !now->deadlocks.count || view->zoomed)
        return;
    bool is_alone = !view->listing.lines.count;
    struct page trial = {canvas, rect_inset(*area, 2, 1), .scroll = INT_MAX / 2};
    why_write_deadlocks(&trial, now, is_alone);
    int height = MIN(trial.length + 2, is_alone ? area->height : area->height / 3);
    struct panel panel = panel_draw(canvas, rect_cut_top(area, height));
    why_write_deadlocks(&(struct page){canvas, .area = rect_inset(panel.inside, 1, 0)}, now,
                        is_alone);
}

/* An empty list must not read as "nothing hangs" where a hang cannot be seen. */
static void draw_blind_spot(const struct view *view, struct canvas *canvas, struct rect *area)
{
    const struct snapshot *now = view->model->now;
    bool hides_calls = false;
    for (size_t i = 0; now && !view->zoomed && i < now->functions.count; i++)
        hides_calls |= now->functions.items[i].hides_earlier_calls;
    if (!hides_calls)
        return;
    struct pen pen = pen_at(canvas, rect_inset(rect_cut_top(area, 1), 1, 0), 0);
    pen_text(&pen, INK_WARNING, "Async calls that were already awaiting at attach are not seen.");
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    draw_blind_spot(view, canvas, &area);
    draw_deadlocks(view, canvas, &area);
    area = view_draw_description(view, canvas, area);
    struct panel panel = view_draw_listing(view, canvas, area, "Calls that have not returned");
    row_label_thread(&panel.title, view->model);
    view_explain_empty(view, canvas, panel.inside, "No probed call is under way",
                       "A call that hangs shows here with its age and stack. "
                       "Start with --stuck 2s to be told of one.");
}

const struct view_type in_flight_view = {
    .title = "In flight",
    .none_in_file = "No call was under way when this was saved",
    .columns = columns,
    .sort = AGE,
    .cell = cell,
    .build = build,
    .draw = draw,
    .describe = describe,
};
