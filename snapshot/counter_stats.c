#include "snapshot/counter_stats.h"

#include "base/clock.h"
#include "base/vec.h"

#include <math.h>
#include <stdio.h>

const char *const counter_kind_names[] = {"counter", "gauge", "histogram", NULL};

struct counter_series series_empty(enum counter_kind kind, uint32_t id, const char *tags)
{
    bool is_total = kind == COUNTER_TOTAL;
    return (struct counter_series){
        .id = id,
        .tags = tags,
        .value = is_total ? 0 : NAN,
        .count = is_total ? NAN : 0,
        .sum = is_total ? NAN : 0,
        .min = NAN,
        .max = NAN,
        .last_rate = NAN,
        .p50 = NAN,
        .p95 = NAN,
        .p99 = NAN,
    };
}

static double mean_since(const struct counter_series *series, const struct counter_series *old)
{
    double count = series->count - (old ? old->count : 0);
    return count > 0 ? (series->sum - (old ? old->sum : 0)) / count : NAN;
}

/* Reports and snapshots keep different time, so a stretch may hold two reports or none. A rate is
 * therefore over the time that its reports cover. */
static double rate_of(double gain, const struct counter_series *series,
                      const struct counter_series *old)
{
    int64_t covered_ns = MAX(series->measured_ns, 0) - (old ? MAX(old->measured_ns, 0) : 0);
    return covered_ns > 0 ? gain * NS_PER_S / (double)covered_ns : series->last_rate;
}

struct series_summary series_summarize(enum counter_kind kind, const struct counter_series *series,
                                       const struct counter_series *old)
{
    if (kind == COUNTER_GAUGE)
        return (struct series_summary){series->value, NAN, NAN};
    if (kind == COUNTER_TOTAL) {
        double gain = series->value - (old ? old->value : 0);
        return (struct series_summary){gain, rate_of(gain, series, old), NAN};
    }
    double count = series->count - (old ? old->count : 0);
    return (struct series_summary){old ? mean_since(series, old) : series->value,
                                   rate_of(count, series, old), count};
}

double series_level(enum counter_kind kind, const struct counter_series *series,
                    const struct counter_series *old)
{
    if (kind == COUNTER_TOTAL)
        return series_summarize(kind, series, old).rate;
    double mean = mean_since(series, old);
    bool has_no_report = !old || old->measured_ns == series->measured_ns;
    return isnan(mean) && has_no_report ? series->value : mean;
}

struct table snapshot_series_by_id(const struct snapshot *snapshot)
{
    struct table by_id = {0};
    if (!snapshot)
        return by_id;
    vec_each(counter, &snapshot->counters) {
        table_put(&by_id, counter->all.id, (void *)&counter->all);
        vec_each(series, &counter->by)
            table_put(&by_id, series->id, (void *)series);
    }
    return by_id;
}

struct unit_text counter_format_short(double number)
{
    struct unit_text result = {"-"};
    double size = fabs(number);
    if (size >= 1e18 || (size > 0 && size < 1e-4))
        snprintf(result.text, sizeof result.text, "%.1e", number);
    else if (size >= 999.5 || size == floor(size))
        snprintf(result.text, sizeof result.text, "%s%.8s", number < 0 ? "-" : "",
                 units_count(llround(size)).text);
    else if (!isnan(number))
        snprintf(result.text, sizeof result.text, "%.*g", size < 0.01 ? 2 : 3, number);
    return result;
}

struct unit_text counter_format_exact(double number)
{
    struct unit_text result = {"-"};
    bool is_whole = fabs(number) < 1e18 && (number == floor(number) || fabs(number) >= 1e6);
    if (!isnan(number))
        snprintf(result.text, sizeof result.text, is_whole ? "%.0f" : "%.6g", number);
    return result;
}
