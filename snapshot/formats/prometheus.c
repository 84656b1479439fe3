#include "snapshot/formats/prometheus.h"

#include "base/clock.h"
#include "base/table.h"
#include "base/vec.h"
#include "snapshot/formats/prometheus_counters.h"
#include "snapshot/formats/prometheus_label.h"
#include "snapshot/splits.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"

#include <inttypes.h>
#include <string.h>

/* Bounds are powers of two: they are edges of our own buckets, so the counts are exact, and they
 * are the same in every process, so histograms can be added up. */
enum {
    FIRST_BOUND_LOG2 = 9, /* 512 ns, near the least that a probe can measure */
    LAST_BOUND_LOG2 = 36, /* 69 s */
    BOUNDS = LAST_BOUND_LOG2 - FIRST_BOUND_LOG2 + 1,
};

/* All that has one set of labels. Prometheus refuses a series that appears twice. */
struct series {
    const char *labels;
    struct figures figures;   /* without a histogram */
    int64_t *up_to;           /* the calls up to each bound; NULL without buckets */
    int64_t oldest_ns, stuck; /* of the open calls */
    int64_t found_open;       /* those that the thread watcher found */
    int64_t probed_ns, skipped_ns;
    struct unseen unseen;
    int64_t found_calls, found_ns;
    int64_t filtered;
    bool has_filter;
    enum accuracy count_accuracy;
};

struct family {
    const char *prefix;
    VEC(struct series *) series;
    struct table by_labels;
};

static int64_t bound_ns(size_t index)
{
    return INT64_C(1) << (FIRST_BOUND_LOG2 + index);
}

static void add_buckets(struct arena *arena, struct series *series,
                        const struct histogram *histogram)
{
    if (!histogram->count)
        return;
    if (!series->up_to)
        series->up_to = arena_new(arena, int64_t, BOUNDS);
    int64_t count = 0;
    for (size_t i = 0, next = 0; i < BOUNDS; i++) {
        for (; next < histogram->count && histogram->items[next].to_ns - 1 <= bound_ns(i); next++)
            count += histogram->items[next].count;
        series->up_to[i] = count_add(series->up_to[i], count);
    }
}

static struct series *add_to_family(struct arena *arena, struct family *family, const char *labels,
                                    const struct figures *figures)
{
    struct figures counts = *figures;
    counts.histogram.count = 0;
    struct series *series = table_get(&family->by_labels, hash_text(0, labels));
    if (series) {
        series->figures = figures_add(arena, &series->figures, &counts);
    } else {
        series = arena_new(arena, struct series, 1);
        *series = (struct series){.labels = labels, .figures = counts, .oldest_ns = UNKNOWN};
        vec_push(&family->series, series);
        table_put(&family->by_labels, hash_text(0, labels), series);
    }
    add_buckets(arena, series, &figures->histogram);
    return series;
}

static void family_finish(struct family *family)
{
    vec_finish(&family->series);
    table_finish(&family->by_labels);
}

static void add_split(struct arena *arena, struct family *family, const char *labels,
                      struct splits all, const struct split *split)
{
    char *value = split_format(split);
    labels = prometheus_label(arena, prometheus_label(arena, labels, "field", all.field), "value",
                              value);
    struct figures figures = split_as_counter(arena, split, all);
    add_to_family(arena, family, labels, &figures);
    free(value);
}

struct seconds {
    char text[32];
};

static struct seconds seconds(int64_t ns)
{
    struct seconds result;
    int length = snprintf(result.text, sizeof result.text, "%" PRId64 ".%09" PRId64, ns / NS_PER_S,
                          ns % NS_PER_S);
    while (result.text[length - 1] == '0')
        length--;
    result.text[length - (result.text[length - 1] == '.')] = '\0';
    return result;
}

/* Its heading is written with its first sample, so a metric without any is left out. */
struct metric {
    FILE *stream;
    const char *prefix, *name, *type, *help;
    bool started;
};

static void start_sample(struct metric *metric, const char *suffix)
{
    if (!metric->started)
        fprintf(metric->stream, "# HELP %s_%s %s\n# TYPE %s_%s %s\n", metric->prefix, metric->name,
                metric->help, metric->prefix, metric->name, metric->type);
    metric->started = true;
    fprintf(metric->stream, "%s_%s%s", metric->prefix, metric->name, suffix);
}

/* An unknown value gives no sample. */
static void put_sample(struct metric *metric, const char *suffix, const char *labels, int64_t value,
                       bool is_time)
{
    if (value < 0)
        return;
    start_sample(metric, suffix);
    if (*labels)
        fprintf(metric->stream, "{%s}", labels);
    if (is_time)
        fprintf(metric->stream, " %s\n", seconds(value).text);
    else
        fprintf(metric->stream, " %" PRId64 "\n", value);
}

static void put_simple(struct metric *metric, const char *labels, int64_t value)
{
    put_sample(metric, "", labels, value, strstr(metric->name, "seconds") != NULL);
}

static void put_buckets(struct metric *metric, const struct series *series)
{
    for (size_t i = 0; series->up_to && i < BOUNDS; i++) {
        start_sample(metric, "_bucket");
        fprintf(metric->stream, "{%s,le=\"%s\"} %" PRId64 "\n", series->labels,
                seconds(bound_ns(i)).text, MIN(series->up_to[i], series->figures.completed));
    }
    start_sample(metric, "_bucket");
    fprintf(metric->stream, "{%s,le=\"+Inf\"} %" PRId64 "\n", series->labels,
            series->figures.completed);
}

static void write_durations(FILE *stream, const struct family *family, bool with_buckets)
{
    struct metric metric = {stream, family->prefix, "duration_seconds",
                            with_buckets ? "histogram" : "summary",
                            .help = "Time from start to end, as measured."};
    vec_each(item, &family->series) {
        const struct series *series = *item;
        if (series->figures.completed <= 0)
            continue;
        if (with_buckets)
            put_buckets(&metric, series);
        put_sample(&metric, "_sum", series->labels, series->figures.total_ns, true);
        put_sample(&metric, "_count", series->labels, series->figures.completed, false);
    }
}

enum quantity {
    CALLS,
    ABANDONED,
    UNTIMED,
    FILTERED,
    INEXACT,
    IN_FLIGHT,
    OLDEST,
    STUCK,
    PROBED,
    SKIPPED,
    BOUNDED,
    UNSEEN_LEAST,
    UNSEEN_MOST,
    ESTIMATED,
    UNSEEN_LIKELY,
    FOUND,
    FOUND_TIME,
};

static const struct {
    const char *name, *type, *help;
} quantities[] = {
    [CALLS] = {"calls_total", "counter", "Calls that were seen to start."},
    [ABANDONED] = {"abandoned_total", "counter", "Calls that were left without returning."},
    [UNTIMED] = {"untimed_total", "counter", "Calls whose end could not be seen."},
    [FILTERED] = {"filtered_total", "counter", "What failed --where, and is in no other metric."},
    [INEXACT] = {"count_inexact", "gauge",
                 "Optimised code: 1 if the count is a lower bound, 2 if it is an estimate."},
    [IN_FLIGHT] = {"in_flight", "gauge", "Calls that have not returned."},
    [OLDEST] = {"oldest_open_call_age_seconds", "gauge", "Age of the oldest open call, or 0."},
    [STUCK] = {"stuck_calls", "gauge", "Open calls that are older than their --stuck limit."},
    [PROBED] = {"probed_seconds_total", "counter", "Time with probes in place, if sampled."},
    [SKIPPED] = {"skipped_seconds_total", "counter", "Time without probes, to limit overhead."},
    [BOUNDED] = {"bounded_seconds_total", "counter",
                 "Skipped time with an upper bound on its calls."},
    [UNSEEN_LEAST] = {"unseen_least_total", "counter", "Lower bound on what the probes missed."},
    [UNSEEN_MOST] = {"unseen_most_total", "counter",
                     "Upper bound on what they missed in the bounded time."},
    [ESTIMATED] = {"estimated_seconds_total", "counter",
                   "Skipped time with an estimate of its calls."},
    [UNSEEN_LIKELY] = {"unseen_likely_total", "counter",
                       "Estimate of what they missed in the estimated time."},
    [FOUND] = {"found_calls_total", "counter", "Long calls that were found without probes."},
    [FOUND_TIME] = {"found_seconds_total", "counter",
                    "Lower bound on the time of the found calls."},
};

/* Most of what a glob matches is never called, and gets one series only. */
static int64_t quantity_of(const struct series *series, enum quantity quantity)
{
    const struct figures *figures = &series->figures;
    if (quantity == FILTERED)
        return series->has_filter ? series->filtered : UNKNOWN;
    if (quantity == INEXACT && series->count_accuracy != ACCURACY_EXACT)
        return series->count_accuracy == ACCURACY_AT_LEAST ? 1 : 2;
    if (quantity == INEXACT)
        return UNKNOWN;
    if (quantity >= PROBED && series->skipped_ns <= 0)
        return UNKNOWN;
    if (quantity != CALLS && quantity < PROBED && figures->calls == 0 && series->oldest_ns < 0 &&
        series->found_calls == 0)
        return UNKNOWN;
    const int64_t values[] = {
        [CALLS] = figures->calls,
        [ABANDONED] = figures->abandoned,
        [UNTIMED] = figures->untimed,
        [IN_FLIGHT] = series->found_open ? count_add(MAX(figures->in_flight, 0), series->found_open)
                                         : figures->in_flight,
        [OLDEST] = figures->in_flight == 0 ? MAX(series->oldest_ns, 0) : series->oldest_ns,
        [STUCK] = series->stuck,
        [PROBED] = series->probed_ns,
        [SKIPPED] = series->skipped_ns,
        [BOUNDED] = series->unseen.bounded_ns,
        [UNSEEN_LEAST] = series->unseen.least,
        [UNSEEN_MOST] = series->unseen.most,
        [ESTIMATED] = series->unseen.likely_ns,
        [UNSEEN_LIKELY] = series->unseen.likely,
        [FOUND] = series->found_calls,
        [FOUND_TIME] = series->found_ns,
    };
    return values[quantity];
}

static void write_quantity(FILE *stream, const struct family *family, enum quantity quantity,
                           const char *name, const char *help)
{
    struct metric metric = {stream, family->prefix, name ? name : quantities[quantity].name,
                            quantities[quantity].type,
                            .help = help ? help : quantities[quantity].help};
    vec_each(series, &family->series)
        put_simple(&metric, (*series)->labels, quantity_of(*series, quantity));
}

static void add_coverage(struct series *series, int64_t probed_ns, int64_t skipped_ns,
                         struct unseen unseen)
{
    if (skipped_ns <= 0)
        return;
    /* A sum of rows has an upper bound or an estimate only while each of them has. */
    const struct unseen *sum = &series->unseen;
    bool is_first = series->skipped_ns <= 0;
    series->unseen = (struct unseen){
        .least = count_add(sum->least, unseen.least),
        .most = count_add(sum->most, unseen.most),
        .bounded_ns = is_first ? unseen.bounded_ns : MIN(sum->bounded_ns, unseen.bounded_ns),
        .likely = count_add(sum->likely, unseen.likely),
        .likely_ns = is_first ? unseen.likely_ns : MIN(sum->likely_ns, unseen.likely_ns),
    };
    if (skipped_ns > series->skipped_ns) {
        series->probed_ns = probed_ns;
        series->skipped_ns = skipped_ns;
    }
}

static void add_filtered(struct series *series, const char *where, int64_t filtered)
{
    series->has_filter |= where || filtered > 0;
    series->filtered = count_add(series->filtered, filtered);
}

static void add_open_calls(const struct snapshot *snapshot, const struct table *by_row)
{
    vec_each(call, &snapshot->open_calls) {
        struct series *series = table_get(by_row, call->row_id);
        if (series) {
            series->oldest_ns = MAX(series->oldest_ns, call->age_ns);
            series->stuck += call->stuck;
            series->found_open += call->at_least && !call->before_attach;
        }
    }
}

static void write_rows(FILE *stream, const struct snapshot *snapshot, bool spans, bool with_fields)
{
    struct arena *arena = arena_create();
    const char *kind = spans ? "span" : "function";
    struct family rows = {.prefix = arena_printf(arena, "perfdash_%s", kind)};
    struct family steps = {.prefix = "perfdash_span_step"};
    struct family splits = {.prefix = arena_printf(arena, "perfdash_%s_split", kind)};
    struct family exceptions = {.prefix = rows.prefix};
    struct table by_row = {0};
    const struct rows *list = spans ? &snapshot->spans : &snapshot->functions;
    vec_each(row, list) {
        const char *labels = prometheus_label(arena, "", kind, row->name);
        labels = spans ? labels : prometheus_label(arena, labels, "module", row->module);
        labels = prometheus_label(arena, labels, "category", row->category);
        struct series *series = add_to_family(arena, &rows, labels, &row->figures);
        add_coverage(series, row->probed_ns, row->skipped_ns, row->unseen);
        add_filtered(series, row->where, row->filtered);
        series->count_accuracy = accuracy_worst(series->count_accuracy, row->count_accuracy);
        struct figures found = row_found_since(row, NULL);
        series->found_calls = count_add(series->found_calls, found.completed);
        series->found_ns = count_add(series->found_ns, found.total_ns);
        table_put(&by_row, row->id, series);
        vec_each(step, &row->steps)
            add_to_family(arena, &steps, prometheus_label(arena, labels, "step", step->name),
                          &step->figures);
        vec_each(exception, &row->exceptions)
            add_to_family(arena, &exceptions,
                          prometheus_label(arena, labels, "type", exception->type),
                          &(struct figures){.calls = exception->count});
        for (size_t i = 0; with_fields && i < row->by.count; i++)
            add_split(arena, &splits, labels, SPLITS_OF(row), &row->by.items[i]);
    }
    add_open_calls(snapshot, &by_row);

    for (enum quantity quantity = 0; quantity < COUNT_OF(quantities); quantity++)
        write_quantity(stream, &rows, quantity, NULL, NULL);
    write_quantity(stream, &exceptions, CALLS, "exceptions_total",
                   "Abandoned calls, by the type of exception that left them.");
    write_durations(stream, &rows, true);
    write_durations(stream, &steps, false);
    write_quantity(stream, &splits, CALLS, NULL, "Calls by the value of a field.");
    write_durations(stream, &splits, false);
    table_finish(&by_row);
    family_finish(&splits);
    family_finish(&steps);
    family_finish(&exceptions);
    family_finish(&rows);
    arena_release(arena);
}

static void write_events(FILE *stream, const struct snapshot *snapshot, bool with_fields)
{
    struct arena *arena = arena_create();
    struct family events = {.prefix = "perfdash_event"};
    struct family splits = {.prefix = "perfdash_event_split"};
    vec_each(event, &snapshot->events) {
        const char *labels = prometheus_label(arena, "", "event", event->name);
        labels = prometheus_label(arena, prometheus_label(arena, labels, "module", event->module),
                                  "category", event->category);
        struct series *series =
            add_to_family(arena, &events, labels, &(struct figures){.calls = event->count});
        add_coverage(series, event->probed_ns, event->skipped_ns, event->unseen);
        add_filtered(series, event->where, event->filtered);
        series->count_accuracy = accuracy_worst(series->count_accuracy, event->count_accuracy);
        for (size_t i = 0; with_fields && i < event->by.count; i++)
            add_split(arena, &splits, labels, SPLITS_OF(event), &event->by.items[i]);
    }
    write_quantity(stream, &events, CALLS, "hits_total", "Times that the event fired.");
    write_quantity(stream, &events, FILTERED, NULL, NULL);
    write_quantity(stream, &events, INEXACT, NULL, NULL);
    for (enum quantity quantity = PROBED; quantity <= UNSEEN_LIKELY; quantity++)
        write_quantity(stream, &events, quantity, NULL, NULL);
    write_quantity(stream, &splits, CALLS, "hits_total", "Events by the value of a field.");
    family_finish(&splits);
    family_finish(&events);
    arena_release(arena);
}

#define OWN_METRIC(name, type, text) \
    (&(struct metric){stream, "perfdash", name, type, .help = text})

static void write_session(FILE *stream, const struct snapshot *snapshot)
{
    struct arena *arena = arena_create();
    put_simple(OWN_METRIC("target_up", "gauge", "1 while the target runs, and 0 once it exited."),
               prometheus_label(arena, "", "process", snapshot->target.name),
               !snapshot->target.exited);
    put_simple(OWN_METRIC("snapshot_timestamp_seconds", "gauge", "When these figures were read."),
               "", snapshot->taken_at_ns);
    put_simple(OWN_METRIC("overhead_seconds_total", "counter",
                          "Estimated time that the probes have taken from the target."),
               "", snapshot->overhead.cost_ns);
    if (snapshot->overhead.share >= 0) {
        start_sample(OWN_METRIC("overhead_ratio", "gauge",
                                "Recent probe time over the most slowed thread's time, "
                                "or over the target's CPU time if that gives more."),
                     "");
        fprintf(stream, " %.6g\n", snapshot->overhead.share);
    }
    struct metric *lost = OWN_METRIC("lost_total", "counter", "What was dropped, by kind.");
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        put_simple(lost, prometheus_label(arena, "", "kind", loss_name(loss)),
                   snapshot->lost[loss]);
    arena_release(arena);
}

void snapshot_write_prometheus(FILE *stream, const struct snapshot *snapshot, bool with_fields)
{
    write_session(stream, snapshot);
    write_rows(stream, snapshot, false, with_fields);
    write_rows(stream, snapshot, true, with_fields);
    write_events(stream, snapshot, with_fields);
    prometheus_write_counters(stream, snapshot);
}
