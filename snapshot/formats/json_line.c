/* A line for each interval, for jq. Its keys are those of a snapshot, with the interval's values.
 */
#include "snapshot/formats/json.h"

#include "base/vec.h"
#include "snapshot/formats/json_build.h"
#include "snapshot/stats.h"

#include <string.h>

static json_t *from_name(const char *name, const char *module, const char *category)
{
    json_t *object = json_object();
    json_put(object, "name", json_from_text(name));
    json_put(object, "module", json_from_text(module));
    json_put(object, "category", json_from_text(category));
    return object;
}

static void set_estimate(json_t *object, const char *key, const char *range_key,
                         struct estimate estimate, bool sampled)
{
    json_put(object, key, json_from_real(estimate.value));
    if (sampled)
        json_put(object, range_key, json_from_range(estimate));
}

static void set_filter(json_t *object, const char *where, int64_t filtered, int64_t earlier)
{
    if (where)
        json_put(object, "where", json_from_text(where));
    if (where || filtered > 0)
        json_put(object, "filtered", json_from_count(count_since(filtered, earlier)));
}

static void set_count_accuracy(json_t *object, enum accuracy accuracy)
{
    if (accuracy != ACCURACY_EXACT)
        json_put(object, "count_accuracy", json_string(accuracy_names[accuracy]));
}

static json_t *from_row(const struct row *row, const struct snapshot *now,
                        const struct snapshot *before)
{
    struct summary summary = row_summarize(row, now, before);
    const struct {
        const char *key;
        int64_t count;
    } counts[] = {
        {"calls", summary.calls},          {"completed", summary.completed},
        {"all_calls", row->figures.calls}, {"in_flight", row->figures.in_flight},
        {"total_ns", summary.total_ns},    {"self_ns", summary.self_ns},
        {"min_ns", summary.min_ns},        {"max_ns", summary.max_ns},
        {"mean_ns", summary.mean_ns},      {"p50_ns", summary.p50_ns},
        {"p90_ns", summary.p90_ns},        {"p99_ns", summary.p99_ns},
        {"p999_ns", summary.p999_ns},
    };
    json_t *object = from_name(row->name, row->module, row->category);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_put(object, counts[i].key, json_from_count(counts[i].count));
    json_put(object, "max_at_least", json_boolean(summary.max_at_least));
    set_estimate(object, "rate", "rate_range", summary.rate, summary.sampled);
    set_estimate(object, "busy", "busy_range", summary.busy, summary.sampled);
    json_put(object, "sampled", json_boolean(summary.sampled));
    set_count_accuracy(object, row->count_accuracy);
    if (summary.sampled)
        json_put(object, "found_calls", json_from_count(summary.found_calls));
    const struct row *old = snapshot_row(before, row->id);
    set_filter(object, row->where, row->filtered, old ? old->filtered : 0);
    json_t *notes = json_array();
    vec_each(note, &row->notes)
        json_array_append_new(notes, json_from_text(*note));
    json_put(object, "notes", notes);
    return object;
}

static json_t *from_rows(const struct rows *rows, const struct snapshot *now,
                         const struct snapshot *before)
{
    json_t *array = json_array();
    vec_each(row, rows) {
        if (row->figures.calls != 0 || row->unseen.least > 0 || row->found.completed > 0 ||
            row->filtered > 0)
            json_array_append_new(array, from_row(row, now, before));
    }
    return array;
}

static json_t *from_events(const struct snapshot *now, const struct snapshot *before)
{
    json_t *array = json_array();
    vec_each(event, &now->events) {
        if (event->count == 0 && event->unseen.least == 0 && event->filtered == 0)
            continue;
        json_t *object = from_name(event->name, event->module, event->category);
        json_put(object, "count", json_from_count(event_count_since(event, before)));
        json_put(object, "all_count", json_from_count(event->count));
        set_estimate(object, "rate", "rate_range", event_rate(event, now, before),
                     event_is_sampled(event));
        json_put(object, "sampled", json_boolean(event_is_sampled(event)));
        set_count_accuracy(object, event->count_accuracy);
        const struct event *old = snapshot_event(before, event->id);
        set_filter(object, event->where, event->filtered, old ? old->filtered : 0);
        json_array_append_new(array, object);
    }
    return array;
}

void snapshot_write_json_line(FILE *stream, const struct snapshot *now,
                              const struct snapshot *before)
{
    static const char *const as_in_snapshot[] = {"taken_at",   "elapsed_ns", "target",
                                                 "overhead",   "lost",       "notes",
                                                 "open_calls", "deadlocks",  "counters"};
    struct json_builder builder = {.snapshot = now};
    json_t *line = json_object();
    json_put(line, "interval_ns",
             json_from_count(now->elapsed_ns - (before ? before->elapsed_ns : 0)));
    vec_each(member, &snapshot_shape) {
        for (size_t i = 0; i < COUNT_OF(as_in_snapshot); i++) {
            if (strcmp(member->key, as_in_snapshot[i]) == 0)
                json_set_member(&builder, line, member, now);
        }
    }
    json_put(line, "functions", from_rows(&now->functions, now, before));
    json_put(line, "spans", from_rows(&now->spans, now, before));
    json_put(line, "events", from_events(now, before));
    json_emit(stream, line);
    fputc('\n', stream);
    json_builder_finish(&builder);
}
