/* The first view: a line for each function and span, under its category and over its parts. */
#include "base/clock.h"
#include "tui/views/views.h"
#include "tui/widgets/row_charts.h"
#include "tui/widgets/row_facts.h"

#include <string.h>

enum {
    NAME,
    MODULE,
    CALLS,
    RATE,
    AVG,
    MINIMUM,
    P50,
    P90,
    P99,
    P999,
    MAXIMUM,
    TOTAL,
    SELF,
    BUSY,
    OPEN,
    TREND,
};

static const struct column columns[] = {
    [NAME] = {"FUNCTION", 16, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "name"},
    [MODULE] = {"MODULE", 14, 12, COLUMN_TEXT, 20, "executable or library"},
    [CALLS] = {"CALLS", 5, 0, 0, 7, "calls since attach or reset"},
    [RATE] = {"RATE/s", 6, 2, 0, 8, "calls a second"},
    [AVG] = {"AVG", 7, 3, 0, 8, "average time of a call"},
    [MINIMUM] = {"MIN", 7, 14, 0, 8, "shortest call"},
    [P50] = {"P50", 7, 6, 0, 8, "half of the calls were faster"},
    [P90] = {"P90", 7, 10, 0, 8, "90% of the calls were faster"},
    [P99] = {"P99", 7, 1, 0, 8, "99% of the calls were faster"},
    [P999] = {"P99.9", 7, 13, 0, 8, "99.9% of the calls were faster"},
    [MAXIMUM] = {"MAX", 6, 4, 0, 8, "longest call"},
    [TOTAL] = {"TOTAL", 7, 9, 0, 8, "time of all calls"},
    [SELF] = {"SELF", 8, 11, 0, 8, "total, less the probed calls inside"},
    [BUSY] = {"BUSY", 6, 5, 0, 8, "time inside it, as a share of one thread's"},
    [OPEN] = {"OPEN", 6, 7, 0, 8, "calls that have not returned, or the oldest one's age"},
    [TREND] = {"TREND", 11, 8, COLUMN_SPARKLINE | COLUMN_UNSORTED, 60, NULL},
    {0},
};

enum kind {
    CATEGORY,
    ROW,
    PART,
};

enum {
    /* A row with more splits than this starts folded. */
    SPLITS_SHOWN = 8,
    LONG_OPEN_MS = 100,
};

struct entry {
    const char *name, *badge;
    const struct split *split; /* or NULL */
    struct row_stats stats;    /* `row` is NULL for a category */
    struct lines members;      /* of a category, while the lines are being built */
    bool mixes_samples; /* a category whose rows were seen in different shares of their calls */
    bool has_unprobed_callees; /* a category of which some row has */
};

static struct datum open_cell(const struct row_stats *stats, bool is_sorted_by)
{
    if (stats->open_calls == 0)
        return (struct datum){0};
    if (is_sorted_by || stats->stuck || stats->oldest_open_ns >= LONG_OPEN_MS * NS_PER_MS)
        return datum_at_least(datum_whole(DATUM_DURATION, stats->oldest_open_ns),
                              stats->oldest_at_least);
    return datum_whole(DATUM_COUNT, stats->open_calls);
}

static struct datum cell(const void *context, const struct line *line, int column)
{
    const struct view *view = context;
    const struct entry *entry = line->item;
    const struct summary *summary = &entry->stats.summary;
    if (column == AVG && entry->mixes_samples)
        return datum_marked(datum_whole(DATUM_DURATION, summary->mean_ns), "~");
    const char *floor = summary->near_floor ? view->scene->glyphs->near_floor : NULL;
    const int64_t times[] = {
        [AVG] = summary->mean_ns, [MINIMUM] = summary->min_ns, [P50] = summary->p50_ns,
        [P90] = summary->p90_ns,  [P99] = summary->p99_ns,     [P999] = summary->p999_ns,
    };
    switch (column) {
    case NAME:
        return line->kind == PART ? datum_text(entry->name, INK_TEXT)
                                  : datum_name(entry->name, entry->badge);
    case MODULE:
        return datum_text(line->kind == ROW ? entry->stats.row->module : NULL, INK_MUTED);
    case CALLS:
        return datum_within(datum_at_least(datum_whole(DATUM_COUNT, entry->stats.total_calls),
                                           entry->stats.calls_at_least),
                            entry->stats.count_accuracy);
    case RATE:
        return datum_within(datum_estimate(DATUM_RATE, summary->rate), entry->stats.count_accuracy);
    case BUSY:
        return datum_estimate(DATUM_PERCENT, summary->busy);
    case MAXIMUM:
        return datum_at_least(datum_whole(DATUM_DURATION, summary->max_ns), summary->max_at_least);
    case TOTAL:
        return datum_at_least(datum_total(summary_known_ns(summary)), summary->sampled);
    case SELF:
        return datum_self(datum_at_least(datum_total(summary->self_ns), summary->sampled),
                          entry->stats.row ? entry->stats.row->has_unprobed_callees
                                           : entry->has_unprobed_callees);
    case OPEN:
        return open_cell(&entry->stats, view->listing.sort == OPEN);
    case TREND:
        return line->kind == ROW ? datum_sparkline(view->listing.history, line->row_id)
                                 : (struct datum){0};
    default:
        return datum_marked(datum_whole(DATUM_DURATION, times[column]),
                            column == AVG || column == P50 ? floor : NULL);
    }
}

/* A call adds to BUSY only when it returns, so a stuck row would sink out of sight. */
static bool is_urgent(const struct view *view, const struct row_stats *stats)
{
    return stats->stuck && view->listing.sort == BUSY;
}

static struct line row_line(struct view *view, const struct row_stats *stats)
{
    const struct row *row = stats->row;
    struct entry *entry = arena_new(view->arena, struct entry, 1);
    *entry = (struct entry){row->name, row_state_word(row->state), .stats = *stats};
    struct line line = {.key = row->id, .row_id = row->id, .kind = ROW, .item = entry};
    line.weight = MAX(row->figures.total_ns, stats->total_calls);
    line.urgent = is_urgent(view, stats);
    line.flag = row_state_flag(row->state, view->scene->glyphs);
    if (!line.flag && row->notes.count > 0)
        line.flag = "*";
    if (!entry->badge && row->where)
        entry->badge = "filtered";
    if (!entry->badge && stats->is_span)
        entry->badge = "span";
    if (stats->stuck) {
        line.flag = "!";
        line.style = STYLE_ALARM;
        entry->badge = "STUCK";
    } else if (row->state == ROW_REMOVED) {
        line.style = INK_MUTED;
    }
    if ((row->by.count > 0 || row->steps.count > 0) && !view->model->thread.pid)
        line.fold = listing_fold(&view->listing, line.key,
                                 row->by.count > SPLITS_SHOWN && row->id != view->scene->last_split
                                     ? FOLD_CLOSED
                                     : FOLD_OPEN);
    return line;
}

/* Finds a part of `row` in the same row of an earlier snapshot, which may be NULL. */
static const struct figures *earlier_part(struct arena *arena, const struct snapshot *snapshot,
                                          const struct row *row, const struct split *split,
                                          size_t step)
{
    const struct row *old = snapshot_row(snapshot, row->id);
    if (!old)
        return NULL;
    if (!split)
        return step < old->steps.count ? &old->steps.items[step].figures : NULL;
    return split_baseline(arena, split, SPLITS_OF(row), SPLITS_OF(old));
}

/* The line for `split`, or if that is NULL for the step with this index. */
static struct line part_line(struct view *view, const struct line *parent,
                             const struct split *split, size_t step)
{
    const struct model *model = view->model;
    const struct row *row = ((const struct entry *)parent->item)->stats.row;
    const struct figures *figures = split ? &split->figures : &row->steps.items[step].figures;
    const struct figures *base = earlier_part(view->arena, model->baseline, row, split, step);
    struct entry *entry = arena_new(view->arena, struct entry, 1);
    entry->name = split
                      ? row_split_name(view, row->by_field, split)
                      : arena_printf(view->arena, "%zu. %s", step + 1, row->steps.items[step].name);
    entry->split = split;
    entry->stats.row = row;
    entry->stats.count_accuracy = row->count_accuracy;
    entry->stats.calls_at_least = model_missed_calls(model, row);
    entry->stats.total_calls = model_difference(figures->calls, base ? base->calls : 0);
    entry->stats.summary = model_saved_interval(model)
                               ? summary_unknown()
                               : model_summarize_part(model, row, figures,
                                                      earlier_part(view->arena, model_before(model),
                                                                   row, split, step));
    return (struct line){.key = hash_text(parent->key, entry->name),
                         .row_id = row->id,
                         .kind = PART,
                         .depth = parent->depth + 2,
                         .weight = figures->calls,
                         .item = entry};
}

static void add_rows(struct view *view, struct lines *rows, int depth)
{
    struct lines *lines = &view->listing.lines;
    listing_sort(&view->listing, rows);
    vec_each(line, rows) {
        line->depth = depth;
        vec_push(lines, *line);
        if (line->fold != FOLD_OPEN)
            continue;
        const struct row *row = ((const struct entry *)line->item)->stats.row;
        for (size_t step = 0; step < row->steps.count; step++)
            vec_push(lines, part_line(view, line, NULL, step));
        struct lines splits = {0};
        vec_each(split, &row->by)
            vec_push(&splits, part_line(view, line, split, 0));
        listing_sort(&view->listing, &splits);
        vec_each(split, &splits)
            vec_push(lines, *split);
        vec_finish(&splits);
    }
}

/* By halves, so that a long sum is not copied once for each row. */
static struct figures sum_figures(const struct model *model, struct arena *arena,
                                  const struct line *lines, size_t count)
{
    if (count == 1)
        return model_figures(model, arena, ((const struct entry *)lines->item)->stats.row);
    struct figures left = sum_figures(model, arena, lines, count / 2);
    struct figures right = sum_figures(model, arena, lines + count / 2, count - count / 2);
    return figures_add(arena, &left, &right);
}

static void add_known(int64_t *sum, int64_t value)
{
    *sum = value < 0 ? *sum : count_add(MAX(*sum, 0), value);
}

static void add_member(struct row_stats *total, const struct row_stats *member)
{
    struct summary *sum = &total->summary;
    const struct summary *part = &member->summary;
    add_known(&total->total_calls, member->total_calls);
    add_known(&total->open_calls, member->open_calls);
    add_known(&sum->completed, part->total_ns < 0 ? UNKNOWN : part->completed);
    add_known(&sum->total_ns, part->total_ns);
    add_known(&sum->self_ns, part->self_ns);
    add_known(&sum->found_ns, part->found_ns);
    sum->rate = estimate_add(sum->rate, part->rate);
    sum->busy = estimate_add(sum->busy, part->busy);
    if (part->max_ns > sum->max_ns)
        sum->max_at_least = part->max_at_least;
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
    if (part->min_ns >= 0 && (sum->min_ns < 0 || part->min_ns < sum->min_ns))
        sum->min_ns = part->min_ns;
    sum->sampled |= part->sampled;
    total->count_accuracy = accuracy_worst(total->count_accuracy, member->count_accuracy);
    total->calls_at_least |= member->calls_at_least;
    if (member->oldest_open_ns > total->oldest_open_ns)
        total->oldest_at_least = member->oldest_at_least;
    total->oldest_open_ns = MAX(total->oldest_open_ns, member->oldest_open_ns);
    total->stuck |= member->stuck;
}

static void total_category(struct view *view, struct entry *category)
{
    const struct model *model = view->model;
    struct summary *sum = &category->stats.summary;
    *sum = summary_unknown();
    struct lines timed = {0};
    struct weighted_mean mean = {0};
    bool mixes_samples = false;
    vec_each(line, &category->members) {
        const struct row_stats *member = &((const struct entry *)line->item)->stats;
        add_member(&category->stats, member);
        category->has_unprobed_callees |= member->row->has_unprobed_callees;
        weighted_mean_add(&mean, member->summary.mean_ns, member->summary.rate);
        if (member->summary.completed > 0) {
            vec_push(&timed, *line);
            mixes_samples |= member->summary.sampled;
        }
    }
    category->mixes_samples = mixes_samples && timed.count > 1;
    if (category->mixes_samples)
        sum->mean_ns = weighted_mean_ns(&mean);
    else if (sum->completed > 0)
        sum->mean_ns = sum->total_ns / sum->completed;
    /* Only measured times of all calls and threads have histograms that can be added. */
    if (timed.count > 0 && !category->mixes_samples && !model->net && !model->thread.pid &&
        !model_saved_interval(model)) {
        struct arena *arena = arena_create();
        struct figures all = sum_figures(model, arena, timed.items, timed.count);
        sum->p50_ns = figures_quantile_ns(&all, 0.5);
        sum->p90_ns = figures_quantile_ns(&all, 0.9);
        sum->p99_ns = figures_quantile_ns(&all, 0.99);
        sum->p999_ns = figures_quantile_ns(&all, 0.999);
        arena_release(arena);
    }
    vec_finish(&timed);
    category->badge = arena_printf(view->arena, "(%zu)", category->members.count);
}

static void add_categories(struct view *view, const struct lines *rows)
{
    struct table by_name = {0};
    struct lines categories = {0};
    vec_each(line, rows) {
        const char *name = ((const struct entry *)line->item)->stats.row->category;
        uint64_t key = hash_text(0, name);
        struct entry *category = table_get(&by_name, key);
        if (!category) {
            category = arena_new(view->arena, struct entry, 1);
            category->name = name;
            table_put(&by_name, key, category);
            vec_push(&categories, (struct line){.key = key, .aside = true, .item = category});
        }
        vec_push(&category->members, *line);
    }
    vec_each(line, &categories) {
        struct entry *category = table_get(&by_name, line->key);
        total_category(view, category);
        line->fold = listing_fold(&view->listing, line->key, FOLD_OPEN);
        line->style = STYLE_HEADING;
        line->weight = category->stats.total_calls;
        line->urgent = is_urgent(view, &category->stats);
        line->flag = category->stats.stuck ? "!" : NULL;
    }
    listing_sort(&view->listing, &categories);
    vec_each(line, &categories) {
        struct entry *category = table_get(&by_name, line->key);
        vec_push(&view->listing.lines, *line);
        if (line->fold == FOLD_OPEN)
            add_rows(view, &category->members, 1);
        vec_finish(&category->members);
    }
    vec_finish(&categories);
    table_finish(&by_name);
}

static void build(struct view *view)
{
    const struct model *model = view->model;
    struct lines rows = {0};
    view->listing.has_long_values = false;
    bool has_categories = false, has_modules = false;
    vec_each(stats, &model->rows) {
        const struct row *row = stats->row, *first = model->rows.items[0].row;
        has_categories |= strcmp(row->category, first->category) != 0 ||
                          (!stats->is_span && strcmp(row->category, row->module) != 0);
        has_modules |= strcmp(row->module, first->module) != 0;
        /* A category's name must be typed whole: "server" is part of too many. */
        if (VIEW_ADMITS(view, row->name) || strcasecmp(view->filter, row->category) == 0 ||
            strcasecmp(view->filter, row->module) == 0)
            vec_push(&rows, row_line(view, stats));
    }
    view->listing.hidden = (unsigned)!has_modules << MODULE | (model->thread.pid ? 1U << TREND : 0);
    if (has_categories != view->variant)
        add_categories(view, &rows);
    else
        add_rows(view, &rows, 0);
    vec_finish(&rows);
}

static void label_selected(const struct view *view, struct pen *status, const struct entry *entry)
{
    const struct row *row = entry->stats.row;
    const struct row_stats *stats = model_row(view->model, row->id);
    const struct glyphs *glyphs = view->scene->glyphs;
    const struct row *base = snapshot_row(view->model->baseline, row->id);
    if (!stats->stuck)
        row_label_filter(status, row->where,
                         model_difference(row->filtered, base ? base->filtered : 0));
    if (entry->split && !stats->stuck)
        row_label_split(status, row->by_field, entry->split);
    if (row->by_error_ns > 0)
        panel_label(status, INK_WARNING, "values may be short by %s",
                    units_duration(row->by_error_ns, glyphs->ascii).text);
    if (stats->stuck)
        panel_label(status, STYLE_ALARM, "! a call has been open for %s%s: press 3 for its stack",
                    stats->oldest_at_least ? "at least " : "",
                    units_duration(stats->oldest_open_ns, glyphs->ascii).text);
    else if (row->state != ROW_LIVE)
        panel_label(status, INK_WARNING, "%s %s", row_state_flag(row->state, glyphs),
                    row_state_meaning(row->state));
    else if (row->notes.count > 0)
        panel_label(status, INK_WARNING, "* %s", row->notes.items[0]);
    else if (stats->summary.near_floor)
        panel_label(status, INK_MUTED, "%s %s of each time is the probes' own; n takes it off",
                    glyphs->near_floor,
                    units_duration(stats->summary.probe_cost_ns, glyphs->ascii).text);
}

/* On a category, the charts stay with the first row in sight under it. */
static const struct row *charted_row(const struct view *view)
{
    const struct listing *listing = &view->listing;
    for (size_t i = listing->cursor; i < listing->lines.count; i++)
        if (listing->lines.items[i].row_id)
            return snapshot_row(view->model->now, listing->lines.items[i].row_id);
    return snapshot_row(view->model->now, view->scene->focus);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct line *line = listing_selected(&view->listing);
    const struct row *row = line ? charted_row(view) : NULL;
    struct rect charts = row ? view_cut_charts(view, &area) : (struct rect){0};
    struct panel panel = view_draw_listing(view, canvas, area, "Functions");
    if (view->model->now)
        panel_label(&panel.title, INK_ACCENT, "%s", model_stretch_text(view->model).text);
    if (view->model->net)
        panel_label(&panel.title, INK_WARNING, "net times");
    row_label_thread(&panel.title, view->model);
    row_explain_none(view, canvas, panel.inside);
    if (row && line->row_id)
        label_selected(view, &panel.status, line->item);
    if (charts.height > 0)
        row_draw_overview(view, canvas, charts, row);
}

static bool act(struct view *view, struct request request)
{
    const struct line *line = listing_selected(&view->listing);
    const struct entry *entry = line ? line->item : NULL;
    if (request.action == ACTION_WHERE && entry && entry->split && !entry->split->other) {
        condition_view_open(view->scene, line->row_id, entry->stats.row->by_field,
                            &entry->split->value);
        return true;
    }
    if (request.action != ACTION_OPEN || !line || !line->row_id)
        return false;
    listing_select(&view->listing, view->listing.cursor);
    view->scene->chosen = line->row_id;
    view_show(view->scene, VIEW_DETAIL);
    return true;
}

const struct view_type functions_view = {
    .title = "Functions",
    .columns = columns,
    .sort = BUSY,
    .cell = cell,
    .build = build,
    .draw = draw,
    .act = act,
};
