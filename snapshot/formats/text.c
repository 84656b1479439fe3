#include "snapshot/formats/text.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "snapshot/event_ratio.h"
#include "snapshot/formats/text_calls.h"
#include "snapshot/formats/text_counters.h"
#include "snapshot/formats/text_notes.h"
#include "snapshot/formats/text_table.h"
#include "snapshot/splits.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"

#include <inttypes.h>
#include <string.h>

enum {
    IDLE_ROWS_SHOWN = 10, /* with more than this, none is */
    SPLITS_SHOWN = 20,
    SPLITS_SHOWN_IN_INTERVAL = 5,
};

/* One batch table, or the tables of the report. */
struct page {
    FILE *stream;
    const struct snapshot *now, *before;
    bool whole; /* the report, which has more columns */
    bool ascii;
    bool has_modules;
    bool has_near_floor; /* its mark needs explaining */
    struct arena *arena;
    struct text_table table;
    VEC(const struct row *) shown; /* those whose notes are written */
    struct table earlier_calls;    /* of int64_t by row id: open calls that no figures count */
};

struct line {
    const struct row *row;
    struct summary summary;
    int64_t open; /* with those that were found on a stack, which its figures do not count */
};

struct part {
    const struct split *split;
    struct figures figures;
    double ratio; /* see event_ratio.h */
};

struct parts VEC_OF(struct part);

static int busiest_first(const void *a, const void *b)
{
    const struct line *line_a = a;
    const struct line *line_b = b;
    int order = COMPARE(estimate_shown(line_b->summary.busy), estimate_shown(line_a->summary.busy));
    order = order ? order : COMPARE(line_b->summary.total_ns, line_a->summary.total_ns);
    order = order ? order : COMPARE(line_b->summary.calls, line_a->summary.calls);
    return order ? order : COMPARE(line_a->row->id, line_b->row->id);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct part *part_a = a;
    const struct part *part_b = b;
    int order = COMPARE(split_weight(&part_b->figures), split_weight(&part_a->figures));
    return order ? order : COMPARE(part_a->split, part_b->split);
}

static void add_titles(struct page *page, const char *first)
{
    struct text_table *table = &page->table;
    table->text_columns = page->has_modules ? 2 : 1;
    text_table_add(table, "%s", first);
    if (page->has_modules)
        text_table_add(table, "MODULE");
    text_table_add_all(table, (const char *[]){"CALLS", "RATE/s", "AVG", "P50", "P90", "P99", "MAX",
                                               "BUSY", "OPEN", NULL});
    text_table_add_all(table, page->whole ? (const char *[]){"TOTAL", "SELF", NULL}
                                          : (const char *[]){"ALL CALLS", NULL});
    text_table_end_row(table);
}

static void add_rate(struct page *page, struct estimate rate, enum accuracy count_accuracy)
{
    text_table_add_counted(&page->table, estimate_accuracy(rate), count_accuracy,
                           units_rate(estimate_shown(rate)));
}

static void add_count(struct page *page, int64_t count, bool at_least, enum accuracy count_accuracy)
{
    text_table_add_counted(&page->table, accuracy_of_bound(at_least), count_accuracy,
                           units_exact(count));
}

static void add_duration(struct page *page, int64_t ns, bool at_least)
{
    text_table_add_marked(&page->table, accuracy_of_bound(at_least),
                          units_duration(ns, page->ascii));
}

static void add_line(struct page *page, const struct line *line)
{
    struct text_table *table = &page->table;
    const struct summary *summary = &line->summary;
    const struct row *row = line->row;
    const char *state = row->state == ROW_PAUSED ? " (paused)" : "";
    text_table_add(table, "%s%s", row->name, row->state == ROW_REMOVED ? " (removed)" : state);
    if (page->has_modules)
        text_table_add(table, "%s", row->module);
    add_count(page, summary->calls, summary->sampled, row->count_accuracy);
    add_rate(page, summary->rate, row->count_accuracy);
    page->has_near_floor |= summary->near_floor;
    text_table_add_units(table, summary->near_floor ? '*' : 0,
                         units_duration(summary->mean_ns, page->ascii));
    const int64_t times[] = {summary->p50_ns, summary->p90_ns, summary->p99_ns};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        text_table_add_duration(table, times[i], page->ascii);
    add_duration(page, summary->max_ns, summary->max_at_least);
    text_table_add_marked(table, estimate_accuracy(summary->busy),
                          units_percent(estimate_shown(summary->busy)));
    text_table_add_count(table, line->open);
    if (page->whole) {
        add_duration(page, summary_known_ns(summary), summary->sampled);
        add_duration(page, summary->self_ns, summary->sampled);
    } else {
        add_count(page, row->figures.calls, row_is_sampled(row), row->count_accuracy);
    }
    text_table_end_row(table);
}

/* The cells after the name, for a step or a split of the row that `whole` summarizes. */
static void add_part_figures(struct page *page, const struct figures *figures,
                             const struct summary *whole)
{
    struct text_table *table = &page->table;
    if (page->has_modules)
        text_table_add(table, "%s", "");
    add_count(page, figures->calls < 0 ? figures->completed : figures->calls, whole->sampled,
              whole->count_accuracy);
    text_table_add(table, "%s", "");
    const int64_t times[] = {figures_mean_ns(figures), figures_quantile_ns(figures, 0.5),
                             figures_quantile_ns(figures, 0.9), figures_quantile_ns(figures, 0.99)};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        text_table_add_duration(table, times[i], page->ascii);
    add_duration(page, figures->max_ns, whole->found_calls > 0);
    text_table_end_row(table);
}

/* The splits that had calls on this page, the heaviest first. */
static struct parts active_parts(struct page *page, struct splits now, struct splits before)
{
    struct parts parts = {0};
    vec_each(split, &now) {
        struct figures figures = figures_since(page->arena, &split->figures,
                                               split_baseline(page->arena, split, now, before));
        if (figures.calls != 0 || figures.completed > 0)
            vec_push(&parts, (struct part){split, figures, UNKNOWN});
    }
    vec_sort(&parts, heaviest_first);
    return parts;
}

/* Takes over `parts`. `whole` is NULL for an event. */
static void add_parts(struct page *page, const char *field, struct parts parts,
                      const struct summary *whole, bool sampled, enum accuracy count_accuracy)
{
    size_t limit = page->whole ? SPLITS_SHOWN : SPLITS_SHOWN_IN_INTERVAL;
    for (size_t i = 0; i < MIN(parts.count, limit); i++) {
        char *value = split_format(parts.items[i].split);
        text_table_add(&page->table, "  %s=%s", field, value);
        free(value);
        if (whole) {
            add_part_figures(page, &parts.items[i].figures, whole);
        } else {
            add_count(page, parts.items[i].figures.calls, sampled, count_accuracy);
            if (parts.items[i].ratio >= 0) {
                text_table_add(&page->table, "%s", "");
                text_table_add(&page->table, "%s", units_percent(parts.items[i].ratio).text);
            }
            text_table_end_row(&page->table);
        }
    }
    if (parts.count > limit) {
        text_table_add(&page->table, "  and %zu more values", parts.count - limit);
        text_table_end_row(&page->table);
    }
    vec_finish(&parts);
}

static void add_row_parts(struct page *page, const struct line *line)
{
    const struct row *row = line->row;
    if (!row->steps.count && !row->by.count)
        return;
    const struct row *old = snapshot_row(page->before, row->id);
    /* A single step would only repeat its span. */
    for (size_t i = 0; row->steps.count > 1 && i < row->steps.count; i++) {
        const struct step *step = &row->steps.items[i];
        struct figures figures =
            figures_since(page->arena, &step->figures,
                          old && i < old->steps.count ? &old->steps.items[i].figures : NULL);
        text_table_add(&page->table, "  %zu. %s", i + 1, step->name);
        add_part_figures(page, &figures, &line->summary);
    }
    add_parts(page, row->by_field, active_parts(page, SPLITS_OF(row), SPLITS_OF(old)),
              &line->summary, line->summary.sampled, row->count_accuracy);
}

static bool is_idle(const struct line *line)
{
    const struct row *row = line->row;
    return line->summary.calls == 0 && line->summary.completed <= 0 && line->open <= 0 &&
           !(row_is_sampled(row) && row->state != ROW_REMOVED);
}

static bool may_be_low(const struct row *row)
{
    vec_each(note, &row->notes)
        if (text_glob(NOTE_MAY_BE_LOW "*", *note))
            return true;
    return false;
}

static void write_rows(struct page *page, const struct rows *rows, const char *title)
{
    if (!rows->count)
        return;
    VEC(struct line) lines = {0};
    size_t idle = 0;
    page->has_modules = false;
    vec_each(row, rows) {
        struct line line = {row, row_summarize(row, page->now, page->before),
                            row->figures.in_flight};
        const int64_t *earlier = table_get(&page->earlier_calls, row->id);
        line.open = earlier ? count_add(MAX(line.open, 0), *earlier) : line.open;
        idle += is_idle(&line);
        page->has_modules |= strcmp(row->module, rows->items[0].module) != 0;
        vec_push(&lines, line);
    }
    vec_sort(&lines, busiest_first);
    add_titles(page, title);
    bool has_doubt = false;
    vec_each(line, &lines) {
        bool is_hidden = idle > IDLE_ROWS_SHOWN && is_idle(line);
        if (is_hidden && !may_be_low(line->row))
            continue;
        vec_push(&page->shown, line->row);
        has_doubt |= is_hidden;
        if (!is_hidden) {
            add_line(page, line);
            add_row_parts(page, line);
        }
    }
    fputs(page->whole ? "\n" : "", page->stream);
    text_table_flush(&page->table, page->stream);
    if (idle > IDLE_ROWS_SHOWN)
        fprintf(page->stream, "(%zu %s%s)\n", idle, has_doubt ? "with no calls seen" : "not called",
                page->whole ? "" : " in this interval");
    vec_finish(&lines);
}

static void add_task(struct page *page, const struct event *event)
{
    if (!page->whole || !event->task || !event->opcode)
        return;
    text_table_add(&page->table, "  task %s, opcode %s, id %lld", event->task, event->opcode,
                   (long long)event->event_id);
    text_table_end_row(&page->table);
}

static void add_distribution(struct page *page, const struct event *event)
{
    const struct figures *figures = &event->distribution;
    if (!page->whole || !event->measured_field || figures->completed <= 0)
        return;
    text_table_add(
        &page->table, "  %s: min %s, p50 %s, p99 %s, max %s", event->measured_field,
        units_count(figures->min_ns).text, units_count(figures_quantile_ns(figures, 0.5)).text,
        units_count(figures_quantile_ns(figures, 0.99)).text, units_count(figures->max_ns).text);
    text_table_end_row(&page->table);
}

/* By rates, which allow for sampling where counts do not. Of bounds there is no share. */
static void add_share_of_category(struct page *page, const struct event *event,
                                  struct estimate rate)
{
    struct estimate all = estimate_exact(0);
    vec_each(other, &page->now->events)
        if (strcmp(other->category, event->category) == 0)
            all = estimate_add(all, event_rate(other, page->now, page->before));
    text_table_add_marked(&page->table, estimate_accuracy(all),
                          units_percent(all.value > 0 ? rate.value / all.value : UNKNOWN));
}

static void write_events(struct page *page)
{
    struct text_table *table = &page->table;
    const struct snapshot *now = page->now;
    if (!now->events.count)
        return;
    size_t idle = 0;
    vec_each(event, &now->events)
        idle += event_count_since(event, page->before) == 0 &&
                !event_rate(event, now, page->before).sampled;
    table->text_columns = 1;
    text_table_add_all(table, (const char *[]){"EVENT", "COUNT", "RATE/s", "SHARE",
                                               page->whole ? NULL : "ALL EVENTS", NULL});
    text_table_end_row(table);
    vec_each(event, &now->events) {
        const struct event *old = snapshot_event(page->before, event->id);
        int64_t count = event_count_since(event, page->before);
        struct estimate rate = event_rate(event, now, page->before);
        if (count == 0 && !rate.sampled && idle > IDLE_ROWS_SHOWN)
            continue;
        text_table_add(table, "%s", event->name);
        add_count(page, count, rate.sampled, event->count_accuracy);
        add_rate(page, rate, event->count_accuracy);
        add_share_of_category(page, event, rate);
        if (!page->whole)
            add_count(page, event->count, event_is_sampled(event), event->count_accuracy);
        text_table_end_row(table);
        struct parts parts = active_parts(page, SPLITS_OF(event), SPLITS_OF(old));
        vec_each(part, &parts)
            part->ratio = event_ratio(page->arena, event, part->split, now, page->before);
        add_parts(page, event->by_field, parts, NULL, rate.sampled, event->count_accuracy);
        add_task(page, event);
        add_distribution(page, event);
    }
    fputs(page->whole ? "\n" : "", page->stream);
    text_table_flush(table, page->stream);
    if (idle > IDLE_ROWS_SHOWN)
        fprintf(page->stream, "(%zu did not fire)\n", idle);
}

static void write_heading(const struct page *page)
{
    const struct snapshot *now = page->now;
    FILE *stream = page->stream;
    if (!page->whole)
        fprintf(stream, "%s  ", clock_format_time_of_day(now->taken_at_ns, 0).text);
    text_put(stream, "%s", *now->target.name ? now->target.name : "process");
    if (now->target.pid > 0)
        fprintf(stream, " %d", now->target.pid);
    if (page->whole && *now->host.name)
        text_put(stream, " on %s", now->host.name);
    fputs(now->target.exited ? " (exited)" : "", stream);
    if (now->merged > 0)
        fprintf(stream, ", merged from %" PRId64 " snapshots", now->merged);
    int64_t since_ns = page->before ? page->before->elapsed_ns : 0;
    fprintf(stream, ", %s%s", page->whole ? "watched for " : "last ",
            units_duration(now->elapsed_ns - since_ns, page->ascii).text);
    if (page->whole && now->taken_at_ns >= 0)
        fprintf(stream, " until %s", clock_format_iso(now->taken_at_ns, 0).text);
    if (now->overhead.share >= 0)
        fprintf(stream, ", overhead %s of thread time%s", units_percent(now->overhead.share).text,
                page->whole ? " lately" : "");
    if (page->whole && now->overhead.cost_ns > 0)
        fprintf(stream, " (%s in all)", units_duration(now->overhead.cost_ns, page->ascii).text);
    fputc('\n', stream);
}

static void count_earlier_calls(struct page *page)
{
    vec_each(call, &page->now->open_calls) {
        if (!call->before_attach && !call->at_least)
            continue;
        if (!table_get(&page->earlier_calls, call->row_id))
            table_put(&page->earlier_calls, call->row_id, arena_new(page->arena, int64_t, 1));
        ++*(int64_t *)table_get(&page->earlier_calls, call->row_id);
    }
}

static void write_tables(struct page *page)
{
    count_earlier_calls(page);
    write_heading(page);
    write_rows(page, &page->now->functions, "FUNCTION");
    write_rows(page, &page->now->spans, "SPAN");
    write_events(page);
    text_write_counters(page->stream, page->now, page->before, page->whole);
    if (snapshot_is_empty(page->now))
        fputs("(nothing is probed)\n", page->stream);
    text_table_explain_marks(&page->table, page->stream);
    if (page->has_near_floor)
        fputs("* mostly the probes' own time\n", page->stream);
    if (page->whole && page->now->overhead.share >= 0)
        fputs("overhead is " OVERHEAD_MEANING "\n", page->stream);
}

static void page_finish(struct page *page)
{
    table_finish(&page->earlier_calls);
    vec_finish(&page->shown);
    arena_release(page->arena);
}

void snapshot_write_interval(FILE *stream, const struct snapshot *now,
                             const struct snapshot *before, bool ascii)
{
    struct page page = {stream, now, before, .ascii = ascii, .arena = arena_create()};
    write_tables(&page);
    text_write_deadlocks(stream, now, false);
    text_write_stuck_calls(stream, now, ascii);
    text_write_remarks(stream, page.now, page.before, page.shown.items, page.shown.count);
    fputc('\n', stream);
    page_finish(&page);
}

void snapshot_write_report(FILE *stream, const struct snapshot *snapshot, bool ascii)
{
    struct page page = {stream, snapshot, .whole = true, .ascii = ascii, .arena = arena_create()};
    write_tables(&page);
    text_write_remarks(stream, page.now, page.before, page.shown.items, page.shown.count);
    text_write_deadlocks(stream, snapshot, true);
    text_write_open_calls(stream, snapshot, ascii);
    text_write_slowest_calls(stream, snapshot, ascii);
    text_write_recent_events(stream, snapshot);
    page_finish(&page);
}
