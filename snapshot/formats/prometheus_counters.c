#include "snapshot/formats/prometheus_counters.h"

#include "base/table.h"
#include "base/vec.h"
#include "snapshot/formats/prometheus_label.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MOST_TAG_LABELS = 32 /* the last one takes the rest of the text */
};

static const struct {
    const char *name, *type, *help;
} metrics[] = {
    [COUNTER_TOTAL] = {"perfdash_reported_total", "counter",
                       "What a counter of the target has gained since attach."},
    [COUNTER_GAUGE] = {"perfdash_reported_value", "gauge",
                       "The latest reading of a gauge of the target."},
    [COUNTER_HISTOGRAM] = {"perfdash_reported_measurements", "summary",
                           "What a histogram of the target has recorded."},
};

/* The runtime does not escape commas, so one ends a value only if another NAME= follows. */
static const char *value_end(const char *value)
{
    const char *comma = strchrnul(value, ',');
    while (*comma && comma[1 + strcspn(comma + 1, ",=")] != '=')
        comma = strchrnul(comma + 1, ',');
    return comma;
}

static const char *with_tags(struct arena *arena, const char *labels, const char *tags)
{
    struct table used = {0};
    for (int count = 1; *tags; count++) {
        size_t length = strcspn(tags, "=");
        char *name = arena_printf(arena, "tag_%.*s", (int)length, tags);
        for (char *at = name; *at; at++)
            *at = isascii(*at) && isalnum(*at) ? *at : '_';
        while (table_get(&used, hash_text(0, name)))
            name = arena_printf(arena, "%s_", name);
        table_put(&used, hash_text(0, name), name);
        const char *value = tags + length + (tags[length] == '=');
        const char *end = count < MOST_TAG_LABELS ? value_end(value) : strchr(value, '\0');
        labels = prometheus_label(arena, labels, name,
                                  arena_strndup(arena, value, (size_t)(end - value)));
        tags = end + (*end == ',');
    }
    table_finish(&used);
    return labels;
}

struct writer {
    FILE *stream;
    enum counter_kind kind;
    struct arena *arena;
    struct table written; /* Prometheus refuses a series that appears twice */
};

static void put(struct writer *writer, const char *suffix, const char *labels, double number)
{
    const char *name = metrics[writer->kind].name;
    uint64_t key = hash_text(hash_text(0, suffix), labels);
    if (!isfinite(number) || table_get(&writer->written, key))
        return;
    if (!writer->written.count)
        fprintf(writer->stream, "# HELP %s %s\n# TYPE %s %s\n", name, metrics[writer->kind].help,
                name, metrics[writer->kind].type);
    table_put(&writer->written, key, writer);
    fprintf(writer->stream, "%s%s{%s} %.15g\n", name, suffix, labels, number);
}

static void put_series(struct writer *writer, const char *labels,
                       const struct counter_series *series)
{
    labels = with_tags(writer->arena, labels, series->tags);
    if (writer->kind != COUNTER_HISTOGRAM) {
        put(writer, "", labels, series->value);
        return;
    }
    put(writer, "", prometheus_label(writer->arena, labels, "quantile", "0.5"), series->p50);
    put(writer, "", prometheus_label(writer->arena, labels, "quantile", "0.95"), series->p95);
    put(writer, "", prometheus_label(writer->arena, labels, "quantile", "0.99"), series->p99);
    put(writer, "_sum", labels, series->sum);
    put(writer, "_count", labels, series->count);
}

/* A counter with tags has no series for their sum, which a query would count twice. */
static void put_counter(struct writer *writer, const struct counter *counter)
{
    const char *labels = prometheus_label(writer->arena, "", "counter", counter->name);
    labels = prometheus_label(writer->arena, labels, "unit", counter->unit);
    if (!counter->by.count)
        put_series(writer, labels, &counter->all);
    vec_each(series, &counter->by)
        put_series(writer, labels, series);
}

void prometheus_write_counters(FILE *stream, const struct snapshot *snapshot)
{
    for (enum counter_kind kind = 0; kind < COUNT_OF(metrics); kind++) {
        struct writer writer = {stream, kind, .arena = arena_create()};
        vec_each(counter, &snapshot->counters)
            if (counter->kind == kind)
                put_counter(&writer, counter);
        table_finish(&writer.written);
        arena_release(writer.arena);
    }
}
