/* The target's own counters by source, with their tags; below, the selected one over time. */
#include "snapshot/counter_stats.h"
#include "tui/draw/graph.h"
#include "tui/views/views.h"
#include "tui/widgets/row_charts.h"

#include <math.h>
#include <string.h>

enum {
    NAME,
    VALUE,
    UNIT,
    RATE,
    COUNT,
    P99,
    KIND,
    TREND,
};

static const struct column columns[] = {
    [NAME] = {"COUNTER", 36, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "name"},
    [VALUE] = {"VALUE", 8, 0, 0, 9, "total since attach or reset; reading; mean"},
    [UNIT] = {"UNIT", 6, 2, COLUMN_TEXT, 14, "unit"},
    [RATE] = {"RATE/s", 8, 1, 0, 9, "gain, or measurements, a second"},
    [COUNT] = {"COUNT", 6, 5, 0, 8, "measurements since attach or reset"},
    [P99] = {"P99", 8, 6, 0, 9, "of the latest second that had measurements"},
    [KIND] = {"KIND", 9, 4, COLUMN_TEXT, 0, "counter, gauge or histogram"},
    [TREND] = {"TREND", 11, 3, COLUMN_SPARKLINE | COLUMN_UNSORTED, 60, NULL},
    {0},
};

enum kind {
    SOURCE,
    COUNTER,
    TAGS,
};

enum {
    TAGS_SHOWN = 8,
};

struct entry {
    const char *name;
    const struct counter *counter; /* NULL for a source */
    const struct counter_series *series;
    struct series_summary total; /* since attach or reset */
    double rate;
    struct lines members; /* of a source, while the lines are being built */
};

/* The series at the last reset, and at the start of the stretch. */
struct earlier {
    struct table baseline, before;
};

static struct datum cell(const void *context, const struct line *line, int column)
{
    const struct view *view = context;
    const struct entry *entry = line->item;
    if (column == NAME)
        return datum_text(entry->name, INK_TEXT);
    if (!entry->counter)
        return (struct datum){0};
    bool is_counter = line->kind == COUNTER;
    switch (column) {
    case VALUE:
        return datum_quantity(entry->total.value);
    case UNIT:
        return datum_text(is_counter ? entry->counter->unit : NULL, INK_MUTED);
    case RATE:
        return datum_quantity(entry->rate);
    case COUNT:
        return datum_quantity(entry->total.count);
    case P99:
        return datum_quantity(entry->series->p99);
    case KIND:
        return datum_text(is_counter ? counter_kind_names[entry->counter->kind] : NULL, INK_MUTED);
    default:
        return datum_sparkline(view->listing.history, entry->series->id);
    }
}

/* Several tags show only their values, since their names would fill the line. */
static const char *tags_label(struct arena *arena, const char *tags)
{
    if (!strchr(tags, ','))
        return *tags ? tags : "(no tags)";
    char *label = arena_strdup(arena, tags);
    char *end = label;
    for (const char *tag = tags; *tag; tag += *tag == ',') {
        size_t name_length = strcspn(tag, "=,");
        tag += tag[name_length] == '=' ? name_length + 1 : 0;
        size_t length = strcspn(tag, ",");
        end = mempcpy(end, tag, length);
        tag += length;
        if (*tag)
            *end++ = ' ';
    }
    *end = '\0';
    return label;
}

static struct entry *series_entry(struct view *view, const struct earlier *earlier,
                                  const struct counter *counter,
                                  const struct counter_series *series)
{
    enum counter_kind kind = counter->kind;
    struct entry *entry = arena_new(view->arena, struct entry, 1);
    *entry = (struct entry){
        .name = tags_label(view->arena, series->tags),
        .counter = counter,
        .series = series,
        .total = series_summarize(kind, series, table_get(&earlier->baseline, series->id)),
        .rate = series_summarize(kind, series, table_get(&earlier->before, series->id)).rate,
    };
    if (model_saved_interval(view->model))
        entry->rate = series->last_rate;
    return entry;
}

static void add_tags(struct view *view, const struct earlier *earlier, const struct line *parent)
{
    const struct counter *counter = ((const struct entry *)parent->item)->counter;
    struct lines tags = {0};
    vec_each(series, &counter->by)
        vec_push(&tags, (struct line){series->id, .kind = TAGS, .depth = parent->depth + 2,
                                      .item = series_entry(view, earlier, counter, series)});
    listing_sort(&view->listing, &tags);
    vec_each(line, &tags)
        vec_push(&view->listing.lines, *line);
    vec_finish(&tags);
}

static void add_to_source(struct view *view, const struct earlier *earlier, struct entry *source,
                          const struct counter *counter)
{
    struct entry *entry = series_entry(view, earlier, counter, &counter->all);
    const char *rest = counter->name + strlen(source->name);
    entry->name = *rest ? rest + 1 : counter->name;
    struct line line = {counter->all.id, .kind = COUNTER, .depth = 1, .fold = FOLD_LEAF,
                        .item = entry};
    line.flag = counter->notes.count > 0 ? "*" : NULL;
    if (counter->by.count > 0)
        line.fold = listing_fold(&view->listing, line.key,
                                 counter->by.count > TAGS_SHOWN ? FOLD_CLOSED : FOLD_OPEN);
    if (counter->kind == COUNTER_HISTOGRAM)
        view->listing.hidden = 0;
    vec_push(&source->members, line);
}

static struct entry *source_of(struct view *view, struct table *by_name, struct lines *sources,
                               const struct counter *counter)
{
    char *name = arena_strndup(view->arena, counter->name, strcspn(counter->name, ":"));
    uint64_t key = hash_text(0, name);
    struct entry *source = table_get(by_name, key);
    if (!source) {
        source = arena_new(view->arena, struct entry, 1);
        source->name = name;
        table_put(by_name, key, source);
        vec_push(sources, (struct line){.key = key,
                                        .fold = listing_fold(&view->listing, key, FOLD_OPEN),
                                        .aside = true,
                                        .style = STYLE_HEADING,
                                        .item = source});
    }
    return source;
}

static void build(struct view *view)
{
    const struct model *model = view->model;
    if (!model->now)
        return;
    struct earlier earlier = {snapshot_series_by_id(model->baseline),
                              snapshot_series_by_id(model_before(model))};
    struct table by_name = {0};
    struct lines sources = {0};
    view->listing.hidden = 1U << COUNT | 1U << P99;
    vec_each(counter, &model->now->counters)
        if (VIEW_ADMITS(view, counter->name, counter->description))
            add_to_source(view, &earlier, source_of(view, &by_name, &sources, counter), counter);
    listing_sort(&view->listing, &sources);
    vec_each(line, &sources) {
        struct entry *source = table_get(&by_name, line->key);
        vec_push(&view->listing.lines, *line);
        listing_sort(&view->listing, &source->members);
        for (size_t i = 0; line->fold == FOLD_OPEN && i < source->members.count; i++) {
            vec_push(&view->listing.lines, source->members.items[i]);
            if (source->members.items[i].fold == FOLD_OPEN)
                add_tags(view, &earlier, &source->members.items[i]);
        }
        vec_finish(&source->members);
    }
    vec_finish(&sources);
    table_finish(&by_name);
    table_finish(&earlier.baseline);
    table_finish(&earlier.before);
}

static void draw_history(const struct view *view, struct canvas *canvas, struct rect area,
                         const struct entry *entry)
{
    static const char *const titles[] = {
        [COUNTER_TOTAL] = "Rate", [COUNTER_GAUGE] = "Value", [COUNTER_HISTOGRAM] = "Mean"};
    const struct counter *counter = entry->counter;
    struct panel panel = panel_draw(canvas, area);
    panel_label(&panel.title, STYLE_HEADING, "%s", titles[counter->kind]);
    if (counter->kind == COUNTER_TOTAL)
        panel_label(&panel.title, INK_MUTED, "%s%sper second", counter->unit,
                    *counter->unit ? " " : "");
    else if (*counter->unit)
        panel_label(&panel.title, INK_MUTED, "%s", counter->unit);
    graph_rate(canvas, panel.inside, view->model->now->history, entry->series->id, ROW_RECENT_NS);
}

static void describe(const struct view *view, const struct line *line, struct page *page)
{
    const struct entry *entry = line->item;
    const struct counter *counter = entry->counter;
    const struct counter_series *series = entry->series;
    page_paragraph(page, NULL, STYLE_HEADING, counter ? counter->name : entry->name);
    if (!counter)
        return;
    if (*counter->description)
        page_paragraph(page, NULL, INK_MUTED, counter->description);
    if (*series->tags)
        page_paragraph(page, "tags", INK_TEXT, series->tags);
    struct pen pen = page_labelled(page, counter->kind == COUNTER_HISTOGRAM ? "mean" : "value");
    pen_printf(&pen, INK_TEXT, "%s %s", counter_format_exact(entry->total.value).text,
               counter->unit);
    if (counter->kind != COUNTER_GAUGE)
        pen_printf(&pen, INK_MUTED, " since %s", view->model->baseline ? "reset" : "attach");
    if (!isnan(series->min)) {
        pen = page_labelled(page, "range");
        pen_printf(&pen, INK_TEXT, "%s to %s", counter_format_short(series->min).text,
                   counter_format_short(series->max).text);
    }
    if (!isnan(series->p50)) {
        pen = page_labelled(page, "lately");
        pen_printf(&pen, INK_TEXT, "p50 %s, p95 %s, p99 %s", counter_format_short(series->p50).text,
                   counter_format_short(series->p95).text, counter_format_short(series->p99).text);
    }
    vec_each(note, &counter->notes)
        page_paragraph(page, "note", INK_WARNING, *note);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    if (view->zoomed) {
        view_draw_description(view, canvas, area);
        return;
    }
    const struct line *line = listing_selected(&view->listing);
    const struct entry *entry = line ? line->item : NULL;
    struct rect below = entry && entry->counter ? view_cut_charts(view, &area) : (struct rect){0};
    struct panel panel = view_draw_listing(view, canvas, area, "Counters");
    panel_label(&panel.title, INK_ACCENT, "%s", model_stretch_text(view->model).text);
    view_explain_empty(view, canvas, panel.inside, "No counters are read",
                       "A .NET program keeps counters of its own. Press a and type counter: to "
                       "see them, or attach with 'counter:System.Runtime:*'.");
    if (!entry || below.height == 0)
        return;
    draw_history(view, canvas, rect_cut_left(&below, below.width * 9 / 20), entry);
    describe(view, line,
             &(struct page){canvas, .area = rect_inset(panel_draw(canvas, below).inside, 1, 0)});
}

const struct view_type counters_view = {
    .title = "Counters",
    .none_in_file = "This file has no counters",
    .columns = columns,
    .sort = NAME,
    .cell = cell,
    .build = build,
    .draw = draw,
    .describe = describe,
};
