#include "snapshot/formats/text_counters.h"

#include "snapshot/counter_stats.h"
#include "snapshot/formats/text_diff.h"
#include "snapshot/formats/text_table.h"

#include <math.h>

enum {
    TAGS_SHOWN = 20,
    TAGS_SHOWN_IN_INTERVAL = 5,
};

static void add_number(struct text_table *table, double number)
{
    text_table_add(table, "%s", isnan(number) ? "" : counter_format_short(number).text);
}

static void add_figures(struct text_table *table, enum counter_kind kind,
                        const struct counter_series *series, const struct table *earlier)
{
    text_table_add(table, "%s", counter_format_exact(series->value).text);
    add_number(table, series_summarize(kind, series, table_get(earlier, series->id)).rate);
    text_table_add(table, "%s",
                   kind == COUNTER_HISTOGRAM ? counter_format_exact(series->count).text : "");
    add_number(table, series->min);
    add_number(table, series->max);
    text_table_end_row(table);
}

static double weight_of(const struct counter_series *series)
{
    return fmax(fabs(series->value * (isnan(series->count) ? 1 : series->count)), 0);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct counter_series *first = a, *second = b;
    int order = COMPARE(weight_of(second), weight_of(first));
    return order ? order : COMPARE(first->id, second->id);
}

static void add_tags(struct text_table *table, const struct counter *counter,
                     const struct table *earlier, size_t most)
{
    VEC(struct counter_series) by = {0};
    vec_each(series, &counter->by)
        vec_push(&by, *series);
    vec_sort(&by, heaviest_first);
    for (size_t i = 0; i < MIN(by.count, most); i++) {
        text_table_add(table, "  %s", *by.items[i].tags ? by.items[i].tags : "(no tags)");
        text_table_add_all(table, (const char *[]){"", "", NULL});
        add_figures(table, counter->kind, &by.items[i], earlier);
    }
    if (by.count > most) {
        text_table_add(table, "  (%zu more)", by.count - most);
        text_table_end_row(table);
    }
    vec_finish(&by);
}

void text_write_counters(FILE *stream, const struct snapshot *now, const struct snapshot *before,
                         bool whole)
{
    if (!now->counters.count)
        return;
    struct table earlier = snapshot_series_by_id(before);
    struct text_table table = {.text_columns = 3};
    text_table_add_all(&table, (const char *[]){"COUNTER", "KIND", "UNIT", "VALUE", "RATE/s",
                                                "COUNT", "MIN", "MAX", NULL});
    text_table_end_row(&table);
    vec_each(counter, &now->counters) {
        text_table_add_all(&table,
                           (const char *[]){counter->name, counter_kind_names[counter->kind],
                                            counter->unit, NULL});
        add_figures(&table, counter->kind, &counter->all, &earlier);
        add_tags(&table, counter, &earlier, whole ? TAGS_SHOWN : TAGS_SHOWN_IN_INTERVAL);
    }
    fputs(whole ? "\n" : "", stream);
    text_table_flush(&table, stream);
    vec_each(counter, &now->counters)
        for (size_t i = 0; whole && i < counter->notes.count; i++)
            text_put_line(stream, "%s: %s", counter->name, counter->notes.items[i]);
    table_finish(&earlier);
}

static uint64_t identity_of(const struct counter *counter)
{
    return hash_text(hash_text(hash_number(0, counter->kind), counter->name), counter->unit);
}

/* Either side may be NULL. */
static void add_change(struct text_table *table, const struct counter *old,
                       const struct counter *new)
{
    const struct counter *counter = new ? new : old;
    double before = old ? series_level(old->kind, &old->all, NULL) : NAN;
    double after = new ? series_level(new->kind, &new->all, NULL) : NAN;
    const char *status = old ? " (gone)" : " (new)";
    text_table_add(table, "%s%s", counter->name, old && new ? "" : status);
    text_table_add(table, "%s", counter->kind == COUNTER_TOTAL ? "rate/s" : "mean");
    text_table_add(table, "%s", counter->unit);
    text_table_add(table, "%s", counter_format_short(before).text);
    text_table_add(table, "%s", counter_format_short(after).text);
    double change = after == before ? 0 : (after - before) / fabs(before);
    text_table_add(table, "%s", diff_format_change(change).text);
    text_table_add(table, "%s", counter_format_exact(old ? old->all.value : NAN).text);
    text_table_add(table, "%s", counter_format_exact(new ? new->all.value : NAN).text);
    text_table_end_row(table);
}

void text_write_counter_changes(FILE *stream, const struct snapshot *old,
                                const struct snapshot *new)
{
    if (old->counters.count + new->counters.count == 0)
        return;
    struct table unmatched = {0};
    vec_each(counter, &old->counters)
        table_put(&unmatched, identity_of(counter), (void *)counter);
    struct text_table table = {.text_columns = 3};
    text_table_add_all(&table, (const char *[]){"COUNTER", "COMPARED", "UNIT", "BEFORE", "AFTER",
                                                "CHANGE", "OLD VALUE", "NEW VALUE", NULL});
    text_table_end_row(&table);
    vec_each(counter, &new->counters)
        add_change(&table, table_remove(&unmatched, identity_of(counter)), counter);
    vec_each(counter, &old->counters)
        if (table_get(&unmatched, identity_of(counter)))
            add_change(&table, counter, NULL);
    fputc('\n', stream);
    text_table_flush(&table, stream);
    table_finish(&unmatched);
}
