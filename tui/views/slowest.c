/* Each function's slowest calls, and the evidence on the selected one. */
#include "base/clock.h"
#include "base/units.h"
#include "snapshot/incidents.h"
#include "tui/draw/name.h"
#include "tui/views/views.h"
#include "tui/widgets/call_details.h"
#include "tui/widgets/row_charts.h"
#include "tui/widgets/why_details.h"

enum {
    NAME,
    DURATION,
    WHY,
    STARTED,
    THREAD,
    TID,
    ORIGIN,
    FIELDS,
};

static const struct column columns[] = {
    [NAME] = {"FUNCTION", 16, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "each function's calls together"},
    [DURATION] = {"DURATION", 8, 0, 0, 0, "time of the call"},
    [WHY] = {"WHY", 24, 1, COLUMN_TEXT, 44, "what took most of its time"},
    [STARTED] = {"STARTED", 12, 1, 0, 0, "time of day"},
    [THREAD] = {"THREAD", 13, 2, COLUMN_TEXT, 15, "thread name"},
    [TID] = {"TID", 7, 5, 0, 0, "thread id"},
    [ORIGIN] = {"ORIGIN", 10, 4, COLUMN_TEXT, 30, "host and run"},
    [FIELDS] = {"FIELDS", 14, 3, COLUMN_TEXT, 200, "captured arguments"},
    {0},
};

struct entry {
    const struct row *row;
    const struct slow_call *call;
    const char *fields, *cause;           /* made when first needed */
    const struct incident_member *inners; /* the slow calls that are part of it */
    size_t inner_count;
};

static const char *cause_of(const struct view *view, struct entry *entry)
{
    if (!entry->cause)
        entry->cause = why_cause_text(view->arena, &entry->call->why);
    return entry->cause;
}

static const char *fields_of(const struct view *view, struct entry *entry)
{
    if (!entry->fields)
        entry->fields = evidence_fields_text(view->arena, &entry->call->fields);
    return entry->fields;
}

static const char *badge_of(const struct view *view, const struct line *line)
{
    const struct entry *entry = line->item;
    const struct slow_call *call = entry->call;
    if (slow_call_is_inflated(call))
        return "probes";
    if (call->stopped_ns > 0)
        return "was stopped";
    return line->fold == FOLD_CLOSED ? arena_printf(view->arena, "+%zu", entry->inner_count) : NULL;
}

static struct datum cell(const void *context, const struct line *line, int column)
{
    const struct view *view = context;
    const struct entry *entry = line->item;
    const struct slow_call *call = entry->call;
    switch (column) {
    case NAME:
        return datum_name(entry->row->name, badge_of(view, line));
    case DURATION:
        return datum_marked(datum_whole(DATUM_DURATION, call->duration_ns),
                            evidence_duration_mark(call, view->scene->glyphs));
    case WHY:
        return datum_text(cause_of(view, (struct entry *)entry), INK_TEXT);
    case STARTED:
        return datum_whole(DATUM_TIME_OF_DAY, call->started_at_ns);
    case THREAD:
        return datum_text(call->thread, INK_TEXT);
    case TID:
        return datum_whole(DATUM_NUMBER, call->tid);
    case ORIGIN:
        return datum_text(call->origin, INK_MUTED);
    default:
        return datum_text(fields_of(view, (struct entry *)entry), INK_ACCENT);
    }
}

static bool admits(struct view *view, const struct row *row, const struct slow_call *call)
{
    struct entry entry = {.call = call};
    if (!model_shows_thread(view->model, call->pid, call->tid) ||
        !(VIEW_ADMITS(view, row->name, call->thread, call->origin) ||
          VIEW_ADMITS(view, fields_of(view, &entry), cause_of(view, &entry))))
        return false;
    view->listing.hidden &=
        ~((call->fields.count ? 1U << FIELDS : 0) | (call->origin ? 1U << ORIGIN : 0) |
          (call->why.count ? 1U << WHY : 0));
    return true;
}

static struct line line_of(struct view *view, const struct incident_member *member)
{
    const struct slow_call *call = member->call;
    struct entry *entry = arena_new(view->arena, struct entry, 1);
    *entry =
        (struct entry){member->row, call, .inners = member + 1, .inner_count = member->inner_count};
    uint64_t key = hash_number(hash_number(member->row->id, (uint64_t)call->started_at_ns),
                               (uint64_t)call->duration_ns);
    return (struct line){key, member->row->id, .weight = call->duration_ns, .item = entry};
}

/* One line for each incident. */
static struct lines outer_lines(struct view *view)
{
    struct incident_members found = {0};
    vec_each(stats, &view->model->rows) {
        const struct slow_call *calls[SLOWEST_KEPT];
        size_t count = model_slowest(view->model, stats->row, view->variant, calls);
        for (size_t i = 0; i < count; i++)
            if (admits(view, stats->row, calls[i]))
                vec_push(&found, (struct incident_member){stats->row, .call = calls[i]});
    }
    incidents_group(found.items, found.count);
    const struct incident_member *members = arena_copy_vec(view->arena, &found);
    struct lines lines = {0};
    for (size_t i = 0; i < found.count; i += members[i].inner_count + 1)
        vec_push(&lines, line_of(view, &members[i]));
    vec_finish(&found);
    listing_sort(&view->listing, &lines);
    return lines;
}

static void build(struct view *view)
{
    view->listing.hidden = 1U << FIELDS | 1U << ORIGIN | 1U << WHY;
    struct lines outers = outer_lines(view);
    enum fold plain = FOLD_NONE;
    vec_each(outer, &outers)
        plain = ((const struct entry *)outer->item)->inner_count ? FOLD_LEAF : plain;
    vec_each(outer, &outers) {
        const struct entry *entry = outer->item;
        outer->fold =
            entry->inner_count ? listing_fold(&view->listing, outer->key, FOLD_CLOSED) : plain;
        vec_push(&view->listing.lines, *outer);
        for (size_t i = 0; outer->fold == FOLD_OPEN && i < entry->inner_count; i++) {
            struct line inner = line_of(view, &entry->inners[i]);
            inner.depth = 1;
            inner.fold = FOLD_LEAF;
            vec_push(&view->listing.lines, inner);
        }
    }
    vec_finish(&outers);
}

static void write_time_use(struct page *page, const struct time_use *time)
{
    bool ascii = page->canvas->glyphs->ascii;
    if (time->running_ns >= 0 || time->waiting_ns >= 0 || time->blocked_ns >= 0) {
        char *precision =
            time->precision_ns > 0
                ? xprintf(" (to within %s)", units_duration(time->precision_ns, ascii).text)
                : xstrdup("");
        char *text = xprintf("running %s, waiting for a CPU %s, blocked %s%s",
                             units_duration(time->running_ns, ascii).text,
                             units_duration(time->waiting_ns, ascii).text,
                             units_duration(time->blocked_ns, ascii).text, precision);
        page_paragraph(page, "Time", INK_TEXT, text);
        free(text);
        free(precision);
    }
    if (time->voluntary_switches >= 0 || time->minor_faults >= 0) {
        char *text =
            xprintf("%s voluntary, %s forced; page faults: %s minor, %s major",
                    units_count(time->voluntary_switches).text,
                    units_count(time->involuntary_switches).text,
                    units_count(time->minor_faults).text, units_count(time->major_faults).text);
        page_paragraph(page, "Switches", INK_TEXT, text);
        free(text);
    }
}

static void describe(const struct view *view, const struct line *line, struct page *page)
{
    const struct slow_call *call = ((const struct entry *)line->item)->call;
    bool ascii = view->scene->glyphs->ascii;
    why_write(page, &call->why, call->duration_ns, view->zoomed);
    struct pen pen = page_labelled(page, "Call");
    pen_printf(&pen, duration_style(call->duration_ns) | STYLE_BOLD, "%s%s",
               call->at_least ? "at least " : "", units_duration(call->duration_ns, ascii).text);
    if (call->started_at_ns >= 0)
        pen_printf(&pen, INK_TEXT, " at %s", clock_format_time_of_day(call->started_at_ns, 3).text);
    pen_text(&pen, INK_TEXT, " on ");
    evidence_write_thread(&pen, call->thread, call->pid, call->tid);
    if (call->origin)
        page_paragraph(page, "Origin", INK_TEXT, call->origin);
    evidence_write_fields(page, &call->fields);
    if (!view->zoomed)
        why_write_lead_stacks(page, &call->why);
    write_time_use(page, &call->time);
    evidence_write_stopped(page, call->stopped_ns, "which is part of the blocked time");
    if (call->gc_ns > 0) {
        pen = page_labelled(page, "GC");
        pen_printf(&pen, INK_WARNING, "garbage collection paused the process for %s of it",
                   units_duration(call->gc_ns, ascii).text);
    }
    if (call->probe_ns > 0) {
        pen = page_labelled(page, "Probes");
        pen_printf(&pen, slow_call_is_inflated(call) ? INK_WARNING : INK_TEXT,
                   "added about %s inside it", units_duration(call->probe_ns, ascii).text);
    }
    vec_each(inner, &call->inner) {
        pen = page_labelled(page, inner == call->inner.items ? "Inside" : "");
        pen_printf(&pen, duration_style(inner->total_ns), "%s ",
                   units_duration(inner->total_ns, ascii).text);
        pen_name(&pen, INK_TEXT, inner->function, pen_room(&pen) - 14);
        pen_printf(&pen, INK_MUTED, "  %s call%s", units_count(inner->calls).text,
                   inner->calls == 1 ? "" : "s");
    }
    evidence_write_stack(page, &call->stack, "none was kept for this call");
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    area = view_draw_description(view, canvas, area);
    struct panel panel = view_draw_listing(view, canvas, area, "Slowest calls");
    const char *since = view->model->baseline ? "since reset" : "since the start";
    panel_label(&panel.title, INK_ACCENT, "%s", view->variant ? "of the recent past" : since);
    row_label_thread(&panel.title, view->model);
    view_explain_empty(view, canvas, panel.inside,
                       view->variant ? "No call has returned lately" : "No call has returned yet",
                       "Each function's ten slowest calls are listed here. "
                       "Press 3 for calls that are still under way.");
}

const struct view_type slowest_view = {
    .title = "Slowest",
    .none_in_file = "This file has no such calls",
    .columns = columns,
    .sort = DURATION,
    .cell = cell,
    .build = build,
    .draw = draw,
    .describe = describe,
};
