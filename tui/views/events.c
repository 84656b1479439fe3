/* Static events by category, with their splits; below, the selected one's values and tail. */
#include "base/clock.h"
#include "snapshot/event_ratio.h"
#include "snapshot/value.h"
#include "tui/draw/histogram.h"
#include "tui/views/views.h"
#include "tui/widgets/call_details.h"
#include "tui/widgets/row_charts.h"
#include "tui/widgets/row_facts.h"

#include <string.h>

enum {
    NAME,
    LEVEL,
    COUNT,
    RATE,
    SHARE,
    METER,
    RATIO,
    KEYWORDS,
    TASK,
    OPCODE,
    ID,
    TREND,
};

#define DOTNET_COLUMNS (1U << TASK | 1U << OPCODE | 1U << ID)

static const struct column columns[] = {
    [NAME] = {"EVENT", 24, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "name"},
    [LEVEL] = {"LEVEL", 7, 3, COLUMN_TEXT, 0, "level"},
    [COUNT] = {"COUNT", 6, 0, 0, 8, "events since attach or reset"},
    [RATE] = {"RATE/s", 7, 1, 0, 8, "events a second"},
    [SHARE] = {"SHARE", 6, 2, 0, 8, "of its category, or of its event for a split"},
    [METER] = {"", 8, 6, COLUMN_UNSORTED, 20, NULL},
    [RATIO] = {"OF VALUE", 8, 2, 0, 0, "of its category's events with this value"},
    [KEYWORDS] = {"KEYWORDS", 12, 5, COLUMN_TEXT, 24, "keywords"},
    [TASK] = {"TASK", 12, 7, COLUMN_TEXT, 24, "a .NET event's task"},
    [OPCODE] = {"OPCODE", 7, 5, COLUMN_TEXT, 0, "a .NET event's opcode"},
    [ID] = {"ID", 3, 5, 0, 0, "a .NET event's id"},
    [TREND] = {"TREND", 11, 4, COLUMN_SPARKLINE | COLUMN_UNSORTED, 60, NULL},
    {0},
};

/* From the least serious. */
static const char *const levels[] = {"debug", "info", "warning", "error"};

enum kind {
    CATEGORY,
    EVENT,
    SPLIT,
};

enum {
    SPLITS_SHOWN = 8,
};

struct state {
    size_t least_level;
};

struct entry {
    const char *name, *keywords;
    const struct event *event; /* NULL for a category */
    const struct split *split; /* or NULL */
    const struct entry *whole; /* what its share is of */
    int64_t count;
    bool count_at_least;
    enum accuracy count_accuracy;
    struct estimate rate;
    double ratio;         /* of a split: see snapshot/event_ratio.h */
    struct lines members; /* of a category, while the lines are being built */
};

static size_t level_of(const struct event *event)
{
    for (size_t level = 0; level < COUNT_OF(levels); level++)
        if (strcmp(event->level, levels[level]) == 0)
            return level;
    return 1;
}

/* By rates, which allow for sampling where counts do not. Bounds give no share, except that a
 * split's is in proportion to its event's. */
static double share_of(const struct entry *entry, enum kind kind)
{
    double part = kind == SPLIT ? MAX(entry->rate.value, entry->rate.low) : entry->rate.value;
    double all = kind == SPLIT ? estimate_shown(entry->whole->rate) : entry->whole->rate.value;
    return all > 0 && part >= 0 ? part / all : UNKNOWN;
}

static struct datum dotnet_cell(const struct event *event, int column)
{
    if (column == ID)
        return datum_whole(DATUM_NUMBER, event->event_id);
    return datum_text(column == TASK ? event->task : event->opcode, INK_MUTED);
}

static struct datum cell(const void *context, const struct line *line, int column)
{
    static const unsigned level_styles[] = {INK_MUTED, INK_TEXT, INK_WARNING, INK_ALERT};
    const struct view *view = context;
    const struct entry *entry = line->item, *whole = entry->whole;
    const struct event *event = line->kind == EVENT ? entry->event : NULL;
    switch (column) {
    case NAME:
        return event ? datum_name(entry->name, event->where && event->state == ROW_LIVE
                                                   ? "filtered"
                                                   : row_state_word(event->state))
                     : datum_text(entry->name, INK_TEXT);
    case LEVEL:
        return event ? datum_text(event->level, level_styles[level_of(event)]) : (struct datum){0};
    case COUNT:
        return datum_within(
            datum_at_least(datum_whole(DATUM_COUNT, entry->count), entry->count_at_least),
            entry->count_accuracy);
    case RATE:
        return datum_within(datum_estimate(DATUM_RATE, entry->rate), entry->count_accuracy);
    case RATIO:
        return entry->split && entry->ratio >= 0 ? datum_real(DATUM_PERCENT, entry->ratio)
                                                 : (struct datum){0};
    case KEYWORDS:
        return datum_text(entry->keywords, INK_MUTED);
    case TASK:
    case OPCODE:
    case ID:
        return event && event->task ? dotnet_cell(event, column) : (struct datum){0};
    case TREND:
        return event ? datum_sparkline(view->listing.history, event->id) : (struct datum){0};
    default:
        if (!whole)
            return (struct datum){0};
        return datum_marked(
            datum_real(column == SHARE ? DATUM_PERCENT : DATUM_METER, share_of(entry, line->kind)),
            whole->rate.sampled ? "~" : NULL);
    }
}

static const char *join_keywords(struct arena *arena, const struct event *event)
{
    const char *text = NULL;
    for (size_t i = 0; i < MIN(event->keywords.count, 32); i++)
        text = arena_printf(arena, "%s%s%s", text ? text : "", text ? " " : "",
                            event->keywords.items[i]);
    return text;
}

/* The provider of the .NET runtime's own events would leave no room for their names. */
static const char *short_name(const struct event *event)
{
    static const char provider[] = "Microsoft-Windows-DotNETRuntime:";
    bool is_runtimes = strncmp(event->name, provider, strlen(provider)) == 0;
    return event->name + (is_runtimes ? strlen(provider) : 0);
}

static struct entry *event_entry(struct view *view, const struct event *event)
{
    const struct model *model = view->model;
    const struct event *base = snapshot_event(model->baseline, event->id);
    const struct history_period *period = model_saved_interval(model);
    struct entry *entry = arena_new(view->arena, struct entry, 1);
    *entry = (struct entry){
        .name = short_name(event),
        .keywords = join_keywords(view->arena, event),
        .event = event,
        .count = model_difference(event->count, base ? base->count : 0),
        .rate = event_rate(event, model->now, model_before(model)),
        .count_accuracy = event->count_accuracy,
        .count_at_least = event->skipped_ns > (base ? base->skipped_ns : 0),
    };
    if (period)
        entry->rate =
            model_saved_rate(history_point(period, event->id), entry->rate.sampled, event->unseen);
    return entry;
}

/* The count of `split`, or of the whole event if that is NULL, since `start`. */
static int64_t count_from(struct arena *arena, const struct snapshot *start,
                          const struct event *event, const struct split *split)
{
    const struct event *old = snapshot_event(start, event->id);
    if (!split)
        return model_difference(event->count, old ? old->count : 0);
    const struct figures *earlier = split_baseline(arena, split, SPLITS_OF(event), SPLITS_OF(old));
    return model_difference(split->figures.calls, earlier ? earlier->calls : 0);
}

static void add_splits(struct view *view, const struct line *parent)
{
    const struct model *model = view->model;
    const struct entry *whole = parent->item;
    const struct event *event = whole->event;
    int64_t all = count_from(view->arena, model_before(model), event, NULL);
    struct lines splits = {0};
    vec_each(split, &event->by) {
        struct entry *entry = arena_new(view->arena, struct entry, 1);
        double share =
            all > 0
                ? (double)count_from(view->arena, model_before(model), event, split) / (double)all
                : 0;
        *entry = (struct entry){
            .name = row_split_name(view, event->by_field, split),
            .event = event,
            .split = split,
            .whole = whole,
            .count = count_from(view->arena, model->baseline, event, split),
            .rate = estimate_times(whole->rate, model_saved_interval(model) ? UNKNOWN : share),
            .count_accuracy = event->count_accuracy,
            .count_at_least = whole->count_at_least,
            .ratio = event_ratio(view->arena, event, split, model->now, model_before(model)),
        };
        if (entry->ratio >= 0)
            view->listing.hidden &= ~(1U << RATIO);
        vec_push(&splits, (struct line){hash_text(parent->key, entry->name), event->id, SPLIT,
                                        .depth = parent->depth + 2, .item = entry});
    }
    listing_sort(&view->listing, &splits);
    vec_each(line, &splits)
        vec_push(&view->listing.lines, *line);
    vec_finish(&splits);
}

static void add_to_category(struct view *view, struct entry *category, const struct event *event)
{
    const struct state *state = view->state;
    struct entry *entry = event_entry(view, event);
    /* A share is of the whole category, whatever the filter lets through. */
    entry->whole = category;
    category->count = count_add(category->count, entry->count);
    category->rate = estimate_add(category->rate, entry->rate);
    category->count_accuracy = accuracy_worst(category->count_accuracy, entry->count_accuracy);
    category->count_at_least |= entry->count_at_least;
    if (level_of(event) < state->least_level ||
        !VIEW_ADMITS(view, event->name, event->category, event->level, entry->keywords))
        return;
    struct line line = {event->id, event->id, EVENT, .depth = 1, .fold = FOLD_LEAF, .item = entry};
    line.flag = row_state_flag(event->state, view->scene->glyphs);
    if (!line.flag && event->notes.count > 0)
        line.flag = "*";
    if (event->by.count > 0)
        line.fold = listing_fold(
            &view->listing, line.key,
            event->by.count > SPLITS_SHOWN && event->id != view->scene->last_split ? FOLD_CLOSED
                                                                                   : FOLD_OPEN);
    if (entry->keywords)
        view->listing.hidden &= ~(1U << KEYWORDS);
    if (event->task)
        view->listing.hidden &= ~DOTNET_COLUMNS;
    vec_push(&category->members, line);
}

static void build(struct view *view)
{
    if (!view->model->now)
        return;
    struct table by_name = {0};
    struct lines categories = {0};
    view->listing.hidden = 1U << RATIO | 1U << KEYWORDS | DOTNET_COLUMNS;
    view->listing.has_long_values = false;
    vec_each(event, &view->model->now->events) {
        uint64_t key = hash_text(0, event->category);
        struct entry *category = table_get(&by_name, key);
        if (!category) {
            category = arena_new(view->arena, struct entry, 1);
            category->name = event->category;
            table_put(&by_name, key, category);
            vec_push(&categories,
                     (struct line){.key = key,
                                   .fold = listing_fold(&view->listing, key, FOLD_OPEN),
                                   .aside = true,
                                   .style = STYLE_HEADING,
                                   .item = category});
        }
        add_to_category(view, category, event);
    }
    listing_sort(&view->listing, &categories);
    vec_each(line, &categories) {
        struct entry *category = table_get(&by_name, line->key);
        if (category->members.count > 0)
            vec_push(&view->listing.lines, *line);
        listing_sort(&view->listing, &category->members);
        for (size_t i = 0; line->fold == FOLD_OPEN && i < category->members.count; i++) {
            vec_push(&view->listing.lines, category->members.items[i]);
            if (category->members.items[i].fold == FOLD_OPEN)
                add_splits(view, &category->members.items[i]);
        }
        vec_finish(&category->members);
    }
    vec_finish(&categories);
    table_finish(&by_name);
}

static void draw_distribution(const struct view *view, struct canvas *canvas, struct rect area,
                              const struct event *event)
{
    struct arena *arena = arena_create();
    const struct event *base = snapshot_event(view->model->baseline, event->id);
    struct figures figures =
        figures_since(arena, &event->distribution, base ? &base->distribution : NULL);
    struct panel panel = panel_draw(canvas, area);
    panel_label(&panel.title, STYLE_HEADING, "%s", event->measured_field);
    panel_label(&panel.title, INK_MUTED, "%s", model_totals_text(view->model));
    if (event_is_sampled(event))
        panel_label(&panel.title, INK_WARNING, "sampled");
    panel_label(&panel.status, INK_MUTED, "p50 %s, p99 %s, max %s",
                units_count(figures_quantile_ns(&figures, 0.5)).text,
                units_count(figures_quantile_ns(&figures, 0.99)).text,
                units_count(figures.max_ns).text);
    histogram_draw(canvas, rect_inset(panel.inside, 1, 0),
                   &(struct histogram_chart){.figures = &figures, .plain_numbers = true});
    arena_release(arena);
}

static void draw_tail(struct canvas *canvas, struct rect area, const struct event *event)
{
    struct arena *arena = arena_create();
    struct panel panel = panel_draw(canvas, area);
    struct rect lines = rect_inset(panel.inside, 1, 0);
    panel_label(&panel.title, STYLE_HEADING, "Recent");
    panel_label(&panel.title, INK_MUTED, "a sample; Enter for more");
    if (event->task && event->opcode)
        panel_label(&panel.status, INK_MUTED, "task %s, opcode %s, id %lld", event->task,
                    event->opcode, (long long)event->event_id);
    for (int i = 0; i < lines.height && (size_t)i < event->recent.count; i++) {
        const struct event_sample *sample = event->recent.items[i];
        const char *fields = evidence_fields_text(arena, &sample->fields);
        struct pen pen = pen_at(canvas, lines, i);
        if (sample->at_ns >= 0)
            pen_printf(&pen, INK_MUTED, "%s ", clock_format_time_of_day(sample->at_ns, 3).text);
        pen_text(&pen, INK_TEXT, fields ? fields : sample->thread);
    }
    if (event->recent.count == 0)
        panel_notice(canvas, lines, "None yet", "");
    arena_release(arena);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct state *state = view->state;
    const struct snapshot *now = view->model->now;
    const struct line *line = listing_selected(&view->listing);
    const struct event *event = line ? snapshot_event(now, view->scene->focus) : NULL;
    struct rect below = event ? view_cut_charts(view, &area) : (struct rect){0};
    struct panel panel = view_draw_listing(view, canvas, area, "Events");
    panel_label(&panel.title, INK_ACCENT, "%s", model_stretch_text(view->model).text);
    if (state->least_level > 0)
        panel_label(&panel.title, INK_WARNING, "%s and above", levels[state->least_level]);
    if (now && now->events.count > 0)
        view_explain_empty(view, canvas, panel.inside, "No event is of this level",
                           "Press v to change the level.");
    else
        view_explain_empty(view, canvas, panel.inside, "No events are probed",
                           "Many programs carry static events (USDT). Press a and type usdt: to "
                           "see them, or attach with 'usdt:*:*'.");
    if (event && line->kind == SPLIT)
        row_label_split(&panel.status, ((const struct entry *)line->item)->event->by_field,
                        ((const struct entry *)line->item)->split);
    if (event)
        row_label_filter(&panel.status, event->where, event->filtered);
    if (event && event->by_error > 0)
        panel_label(&panel.status, INK_WARNING, "values may be short by %s",
                    units_count(event->by_error).text);
    if (event && event->notes.count > 0)
        panel_label(&panel.status, INK_WARNING, "* %s", event->notes.items[0]);
    if (below.height == 0)
        return;
    struct rect chart = rect_cut_left(&below, below.width * 9 / 20);
    if (event->measured_field)
        draw_distribution(view, canvas, chart, event);
    else
        row_draw_rate(view, canvas, chart, event->id, ROW_RECENT_NS);
    draw_tail(canvas, below, event);
}

static bool act(struct view *view, struct request request)
{
    struct state *state = view->state;
    const struct line *line = listing_selected(&view->listing);
    if (request.action == ACTION_VARIANT) {
        state->least_level = (state->least_level + 1) % COUNT_OF(levels);
        view_invalidate(view);
        return true;
    }
    const struct entry *entry = line ? line->item : NULL;
    if (request.action == ACTION_WHERE && entry && entry->split && !entry->split->other) {
        condition_view_open(view->scene, line->row_id, entry->event->by_field,
                            &entry->split->value);
        return true;
    }
    if (request.action != ACTION_OPEN || !line || !line->row_id)
        return false;
    listing_select(&view->listing, view->listing.cursor);
    view_show(view->scene, VIEW_EVENT_TAIL);
    return true;
}

const struct view_type events_view = {
    .title = "Events",
    .none_in_file = "This file has no such events",
    .state_size = sizeof(struct state),
    .columns = columns,
    .sort = COUNT,
    .cell = cell,
    .build = build,
    .draw = draw,
    .act = act,
};
