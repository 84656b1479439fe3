#include "snapshot/formats/text_diff.h"

#include "snapshot/formats/text_table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    UNCALLED_NAMED = 20
};

struct unit_text diff_format_change(double change)
{
    struct unit_text result = {"-"};
    if (isinf(change))
        snprintf(result.text, sizeof result.text, "from 0");
    else if (change >= 999)
        snprintf(result.text, sizeof result.text, "x%.3g", change + 1);
    else if (!isnan(change))
        snprintf(result.text, sizeof result.text, "%+.*f%%", fabs(change) < 1, change * 100);
    return result;
}

const char *diff_change_mark(const struct diff_entry *entry, enum measure measure)
{
    enum accuracy old = entry->old.accuracy[measure];
    if (measure == MEASURE_RATE && (entry->old.count_accuracy || entry->new.count_accuracy))
        return accuracy_mark(ACCURACY_ESTIMATED);
    return accuracy_mark(old == ACCURACY_EXACT ? entry->new.accuracy[measure] : ACCURACY_ESTIMATED);
}

static void add_side(struct text_table *table, const struct diff_side *side, bool ascii)
{
    text_table_add_counted(table, accuracy_of_bound(side->sampled), side->count_accuracy,
                           units_exact(side->calls));
    text_table_add_counted(table, side->accuracy[MEASURE_RATE], side->count_accuracy,
                           units_rate(side->values[MEASURE_RATE]));
    for (enum measure measure = MEASURE_MEAN; measure < MEASURE_COUNT; measure++)
        text_table_add_marked(table, side->accuracy[measure],
                              units_duration((int64_t)MIN(side->values[measure], 9e18), ascii));
    text_table_end_row(table);
}

static void add_name(struct text_table *table, const struct diff_entry *entry, const char *status)
{
    text_table_add(table, "%s%s", entry->name, status);
    text_table_add(table, "%s", entry->is_span ? "(span)" : entry->module);
}

/* Returns whether it marked a change as weak. */
static bool add_comparison(struct text_table *table, const struct diff_entry *entry, bool ascii)
{
    bool any_weak = false;
    add_name(table, entry, "");
    text_table_add(table, "%s", "");
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        double change = diff_change(entry, measure);
        bool weak =
            fabs(change) > 0 && diff_support(entry, measure) < measure_calls_needed(measure);
        text_table_add(table, "%s%s%s", isnan(change) ? "" : diff_change_mark(entry, measure),
                       diff_format_change(change).text, weak ? "?" : "");
        any_weak |= weak;
    }
    text_table_end_row(table);
    text_table_add_all(table, (const char *[]){"  before", "", NULL});
    add_side(table, &entry->old, ascii);
    text_table_add_all(table, (const char *[]){"  after", "", NULL});
    add_side(table, &entry->new, ascii);
    return any_weak;
}

static void note_other_filter(FILE *stream, const struct diff_entry *entry)
{
    if (!entry->old.row || !entry->new.row)
        return;
    const char *old = entry->old.row->where ? entry->old.row->where : "none";
    const char *new = entry->new.row->where ? entry->new.row->where : "none";
    if (strcmp(old, new) != 0)
        text_put_line(stream, "note: %s: the filters differ: before %s, after %s", entry->name, old,
                      new);
}

void diff_write_text(FILE *stream, const struct diff *diff, bool ascii)
{
    struct text_table table = {.text_columns = 2};
    text_table_add_all(&table, (const char *[]){"FUNCTION", "MODULE", "CALLS", "RATE/s", "MEAN",
                                                "P50", "P90", "P99", "MAX", NULL});
    text_table_end_row(&table);
    size_t uncalled = 0;
    size_t uncalled_named = 0;
    bool any_weak = false;
    vec_each(entry, &diff->entries) {
        bool in_both = entry->old.row && entry->new.row;
        bool called = entry->old.calls != 0 || entry->new.calls != 0 ||
                      entry->old.known_calls > 0 || entry->new.known_calls > 0;
        if (!called && (in_both || uncalled_named++ >= UNCALLED_NAMED)) {
            uncalled++;
        } else if (in_both) {
            any_weak |= add_comparison(&table, entry, ascii);
        } else {
            add_name(&table, entry, entry->new.row ? " (new)" : " (gone)");
            add_side(&table, entry->new.row ? &entry->new : &entry->old, ascii);
        }
    }
    text_table_flush(&table, stream);
    vec_each(entry, &diff->entries)
        note_other_filter(stream, entry);
    if (uncalled)
        fprintf(stream, "(%zu more, called in neither)\n", uncalled);
    if (any_weak)
        fprintf(stream,
                "? too few calls to trust: each side needs %" PRId64 ", %" PRId64
                " for p90 and %" PRId64 " for p99\n",
                measure_calls_needed(MEASURE_MEAN), measure_calls_needed(MEASURE_P90),
                measure_calls_needed(MEASURE_P99));
    text_table_explain_marks(&table, stream);
}
