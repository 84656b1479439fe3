/* One event's recent occurrences, newest first, with their fields and stacks. */
#include "base/clock.h"
#include "tui/views/views.h"
#include "tui/widgets/call_details.h"

enum {
    TIME,
    THREAD,
    TID,
    FIELDS,
};

static const struct column columns[] = {
    [TIME] = {"TIME", 12, 0, 0, 0, "time of day"},
    [THREAD] = {"THREAD", 15, 1, COLUMN_TEXT, 0, "thread name"},
    [TID] = {"TID", 7, 2, 0, 0, "thread id"},
    [FIELDS] = {"FIELDS", 16, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "captured arguments"},
    {0},
};

struct entry {
    const struct event_sample *sample;
    const char *fields;
};

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct entry *entry = line->item;
    switch (column) {
    case TIME:
        return datum_whole(DATUM_TIME_OF_DAY, entry->sample->at_ns);
    case THREAD:
        return datum_text(entry->sample->thread, INK_TEXT);
    case TID:
        return datum_whole(DATUM_NUMBER, entry->sample->tid);
    default:
        return datum_text(entry->fields, INK_ACCENT);
    }
}

static const struct event *event_of(const struct view *view)
{
    return snapshot_event(view->model->now, view->scene->focus);
}

static void enter(struct view *view)
{
    view->listing.pinned = false;
}

static void build(struct view *view)
{
    const struct event *event = event_of(view);
    if (!event)
        return;
    vec_each(item, &event->recent) {
        const struct event_sample *sample = *item;
        struct entry *entry = arena_new(view->arena, struct entry, 1);
        *entry = (struct entry){sample, evidence_fields_text(view->arena, &sample->fields)};
        uint64_t key = hash_number(hash_number(0, (uint64_t)sample->at_ns), (uint64_t)sample->tid);
        if (VIEW_ADMITS(view, sample->thread, entry->fields))
            vec_push(&view->listing.lines, (struct line){.key = key, .item = entry});
    }
    listing_sort(&view->listing, &view->listing.lines);
}

static void describe(const struct view *view, const struct line *line, struct page *page)
{
    const struct event_sample *sample = ((const struct entry *)line->item)->sample;
    struct pen pen = page_labelled(page, "Fired");
    if (sample->at_ns >= 0)
        pen_printf(&pen, INK_TEXT, "at %s ", clock_format_time_of_day(sample->at_ns, 6).text);
    pen_text(&pen, INK_TEXT, "on ");
    evidence_write_thread(&pen, sample->thread, sample->pid, sample->tid);
    evidence_write_fields(page, &sample->fields);
    vec_each(note, &event_of(view)->notes)
        page_paragraph(page, "Note", INK_WARNING, *note);
    evidence_write_stack(page, &sample->stack, "none: an event's stacks are taken only on request");
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct event *event = event_of(view);
    area = view_draw_description(view, canvas, area);
    struct panel panel = view_draw_listing(view, canvas, area, event ? event->name : NULL);
    panel_label(&panel.title, INK_MUTED, "a sample of recent events");
    view_explain_empty(view, canvas, panel.inside, "It has not fired lately",
                       "Press Esc to go back.");
}

const struct view_type event_tail_view = {
    .title = "Tail",
    .columns = columns,
    .sort = TIME,
    .cell = cell,
    .enter = enter,
    .build = build,
    .draw = draw,
    .describe = describe,
};
