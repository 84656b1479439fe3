#include "collectors/runtimes/dotnet/counter_events.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/runtimes/dotnet/payload.h"
#include "collectors/runtimes/dotnet/utf16.h"
#include "snapshot/counter_stats.h"
#include "snapshot/value.h"

#include <math.h>
#include <stdio.h>

#define LONGEST_INTERVAL_S 86400.0

enum metrics_event {
    REPORT_END = 3,
    COUNTER_VALUE = 4,
    GAUGE_VALUE = 5,
    HISTOGRAM_VALUE = 6,
    INSTRUMENT_BEGUN = 7,
    INSTRUMENTS_LISTED = 10,
    INSTRUMENT_PUBLISHED = 11,
    TOO_MANY_SERIES = 12,
    TOO_MANY_HISTOGRAMS = 13,
    SESSION_TAKEN = 15,
    UP_DOWN_VALUE = 16,
    SETTINGS_REFUSED = 17,
};

/* The events of the Metrics source begin with up to this many strings. */
enum {
    MOST_TEXTS = 8,
    TEXT_BYTES = 1024,
    MOST_NEW_METERS = 1024,
};

/* Where those are, in the events of a value and in those about an instrument. */
enum {
    AT_METER = 1,
    AT_NAME = 3,
    AT_UNIT = 4,
    AT_TAGS = 5,
    AT_FIRST_FIGURE = 6,
    AT_SECOND_FIGURE = 7,
    AT_TYPE = 4,
    AT_TYPE_UNIT = 5,
    AT_DESCRIPTION = 6,
};

struct texts {
    char at[MOST_TEXTS][TEXT_BYTES];
    struct bytes rest;
};

static bool read_texts(struct texts *texts, const struct trace_event *event, size_t count)
{
    texts->rest = event->payload;
    for (size_t i = 0; i < count; i++) {
        struct bytes string;
        if (!utf16_take(&texts->rest, &string))
            return false;
        utf16_to_utf8(string, texts->at[i], TEXT_BYTES, NULL);
    }
    return true;
}

/* Some numbers are written in the process's culture, with a decimal comma. NaN for none. */
static double number_in(char *text)
{
    char *end = strchr(text, ',');
    if (end)
        *end = '.';
    double number = strtod(text, &end);
    return end == text || *end ? NAN : number;
}

static bool is_wanted(const struct counter_events *counters, const char *name)
{
    vec_each(pattern, counters->patterns)
        if (text_glob(*pattern, name))
            return true;
    return false;
}

/* NULL if it is not wanted. `like` has its name without the source. */
static struct counter_tally *tally_for(struct counter_events *counters, const char *source,
                                       struct counter like)
{
    char *name = xprintf("%.256s:%.256s", source, like.name);
    like.name = name;
    struct counter_tally *tally =
        is_wanted(counters, name) ? counter_tallies_get(counters->tallies, &like) : NULL;
    free(name);
    return tally;
}

static void add_reading(struct counter_events *counters, struct counter_tally *tally,
                        const char *tags, struct counter_reading reading)
{
    char *own = counters->tags_pid ? xprintf("pid=%d%s%s", counters->pid, *tags ? "," : "", tags)
                                   : xstrdup(tags);
    counter_tally_read(counters->tallies, tally, counters->pid, own, reading);
    free(own);
}

static struct counter_tally *instrument_for(struct counter_events *counters, const char *meter,
                                            struct counter like)
{
    struct counter_tally *tally = tally_for(counters, meter, like);
    if (!tally || tally->counter.kind != like.kind)
        return NULL;
    table_put(&counters->instruments, (uintptr_t)tally, tally);
    return tally;
}

/* `type` is a class, such as ObservableUpDownCounter`1. */
static void add_instrument(struct counter_events *counters, const struct texts *texts)
{
    const char *type = texts->at[AT_TYPE];
    struct counter like = {texts->at[AT_NAME], COUNTER_GAUGE, texts->at[AT_TYPE_UNIT],
                           .description = texts->at[AT_DESCRIPTION]};
    if (strstr(type, "Histogram"))
        like.kind = COUNTER_HISTOGRAM;
    else if (strstr(type, "Counter") && !strstr(type, "UpDown"))
        like.kind = COUNTER_TOTAL;
    struct counter_tally *tally = instrument_for(counters, texts->at[AT_METER], like);
    if (!tally)
        return;
    tally->adds_up = strstr(type, "UpDown") != NULL;
    if (text_glob("UpDownCounter*", type))
        counter_tally_note(counters->tallies, tally,
                           "the runtime counts its ups and downs only from attach, so it lacks "
                           "what was there before");
    if (text_glob("ObservableCounter*", type))
        counter_tally_note(counters->tallies, tally,
                           "it counts from its first reading, a second after attach");
}

static void note_meter(struct counter_events *counters, const struct texts *texts)
{
    char *name = xprintf("%s:%s", texts->at[AT_METER], texts->at[AT_NAME]);
    if (is_wanted(counters, name) && counters->new_meters.count < MOST_NEW_METERS) {
        vec_push(&counters->new_meters, xstrdup(texts->at[AT_METER]));
        counters->has_late_meters |= counters->has_listed;
    }
    free(name);
}

/* "0.5=12;0.95=20;0.99=21", and after the strings a count and a sum. */
static struct counter_reading histogram_reading(struct texts *texts)
{
    struct counter_reading reading = counter_reading_of(NAN);
    reading.count = (double)bytes_number(texts->rest, 0, sizeof(uint32_t));
    bytes_item(bytes_from(texts->rest, sizeof(uint32_t)), 0, &reading.amount, sizeof(double));
    double *quantiles[] = {&reading.p50, &reading.p95, &reading.p99};
    char *rest = texts->at[AT_FIRST_FIGURE];
    for (size_t i = 0; i < COUNT_OF(quantiles) && rest; i++) {
        char *value = strchr(strsep(&rest, ";"), '=');
        *quantiles[i] = value ? number_in(value + 1) : NAN;
    }
    return reading;
}

static void add_value(struct counter_events *counters, uint32_t id, struct texts *texts)
{
    struct counter like = {texts->at[AT_NAME], COUNTER_GAUGE, texts->at[AT_UNIT],
                           .description = ""};
    if (id == COUNTER_VALUE || id == HISTOGRAM_VALUE)
        like.kind = id == COUNTER_VALUE ? COUNTER_TOTAL : COUNTER_HISTOGRAM;
    struct counter_tally *tally = instrument_for(counters, texts->at[AT_METER], like);
    if (!tally)
        return;
    tally->adds_up |= id == UP_DOWN_VALUE;
    struct counter_reading reading =
        id == HISTOGRAM_VALUE
            ? histogram_reading(texts)
            : counter_reading_of(
                  number_in(texts->at[id == UP_DOWN_VALUE ? AT_SECOND_FIGURE : AT_FIRST_FIGURE]));
    /* An observed total tells no gain the first time. With tags that are new, all of it is gain. */
    if (id == COUNTER_VALUE && isnan(reading.amount)) {
        if (tally->counter.all.measured_ns)
            reading.amount = number_in(texts->at[AT_SECOND_FIGURE]);
        else
            tally->skips_report = true;
    }
    add_reading(counters, tally, texts->at[AT_TAGS], reading);
}

/* After the session's name come the report's start and end, in units of 100 ns. */
static void end_report(struct counter_events *counters, const struct trace_event *event,
                       struct bytes times)
{
    double length_s = (double)(bytes_number(times, 8, 8) - bytes_number(times, 0, 8)) / 1e7;
    counters->meters_reported_ns = event->at_ns;
    if (length_s <= 0 || length_s > LONGEST_INTERVAL_S)
        return;
    table_each(entry, &counters->instruments)
        counter_tally_end_report(entry->value, counters->pid, event->at_ns,
                                 (int64_t)(length_s * NS_PER_S));
}

/* Our name, and then for each setting what the runtime has and what we asked for. */
static void take_settings(struct counter_events *counters, struct texts *texts)
{
    counters->others = (struct meter_settings){
        strtoul(texts->at[1], NULL, 10), strtoul(texts->at[3], NULL, 10), number_in(texts->at[5])};
}

static size_t text_count(uint32_t id)
{
    if (id == COUNTER_VALUE || id == UP_DOWN_VALUE)
        return AT_SECOND_FIGURE + 1;
    bool has_one = id == REPORT_END || id == TOO_MANY_SERIES || id == TOO_MANY_HISTOGRAMS ||
                   id == SESSION_TAKEN || id == INSTRUMENTS_LISTED;
    return has_one ? 1 : AT_FIRST_FIGURE + 1;
}

static void add_metrics_event(struct counter_events *counters, const struct trace_event *event)
{
    struct texts texts;
    uint32_t id = event->type->id;
    if (!read_texts(&texts, event, text_count(id)))
        return;
    if (id == COUNTER_VALUE || id == GAUGE_VALUE || id == HISTOGRAM_VALUE || id == UP_DOWN_VALUE)
        add_value(counters, id, &texts);
    else if (id == REPORT_END)
        end_report(counters, event, texts.rest);
    else if (id == INSTRUMENT_BEGUN || (id == INSTRUMENT_PUBLISHED && counters->only_lists))
        add_instrument(counters, &texts);
    else if (id == INSTRUMENT_PUBLISHED)
        note_meter(counters, &texts);
    else if (id == INSTRUMENTS_LISTED)
        counters->has_listed = true;
    else if (id == SETTINGS_REFUSED)
        take_settings(counters, &texts);
    else if (id == TOO_MANY_SERIES || id == TOO_MANY_HISTOGRAMS)
        counters->problem = "the meters have more sets of tags than the runtime keeps, so their "
                            "totals are too low; ask for fewer counters";
    else if (id == SESSION_TAKEN)
        counters->problem = "another tool has the meters to itself, so only those that it reads "
                            "are shown; end it, and attach again";
}

/* The members of an "EventCounters" event are those of an object. */
static struct value member(struct fields fields, const char *name)
{
    vec_each(field, &fields) {
        const char *dot = strrchr(field->name, '.');
        if (strcmp(dot ? dot + 1 : field->name, name) == 0)
            return field->value;
    }
    return (struct value){0};
}

static const char *text_member(struct fields fields, const char *name)
{
    struct value value = member(fields, name);
    return value.kind == VALUE_TEXT ? value.text : "";
}

static double number_member(struct fields fields, const char *name)
{
    struct value value = member(fields, name);
    if (value.kind == VALUE_SIGNED)
        return (double)(int64_t)value.number;
    return value.kind == VALUE_REAL ? value_real(&value) : NAN;
}

/* A polled value comes as the mean of one measurement. So a counter of means is taken for a gauge
 * until it reports any other number of them. */
static struct counter_reading mean_reading(struct counter_tally *tally, struct fields fields)
{
    double count = number_member(fields, "Count");
    if (count != 1 && tally->counter.kind == COUNTER_GAUGE)
        counter_tally_make_histogram(tally);
    struct counter_reading reading =
        counter_reading_of(count > 0 ? number_member(fields, "Mean") * count : 0);
    if (tally->counter.kind == COUNTER_HISTOGRAM) {
        reading.count = count;
        reading.min = number_member(fields, "Min");
        reading.max = number_member(fields, "Max");
    }
    return reading;
}

static void add_event_counter(struct counter_events *counters, const struct trace_event *event,
                              struct fields fields)
{
    const char *source = event->type->provider;
    bool is_total = strcmp(text_member(fields, "CounterType"), "Sum") == 0;
    double length_s = number_member(fields, "IntervalSec");
    struct counter like = {text_member(fields, "Name"), is_total ? COUNTER_TOTAL : COUNTER_GAUGE,
                           text_member(fields, "DisplayUnits"),
                           .description = text_member(fields, "DisplayName")};
    struct counter_tally *tally = *like.name ? tally_for(counters, source, like) : NULL;
    if (!tally || is_total != (tally->counter.kind == COUNTER_TOTAL) ||
        table_get(&counters->instruments, (uintptr_t)tally) ||
        !(length_s > 1e-6 && length_s <= LONGEST_INTERVAL_S))
        return;
    add_reading(counters, tally, "",
                is_total ? counter_reading_of(number_member(fields, "Increment"))
                         : mean_reading(tally, fields));
    counter_tally_end_report(tally, counters->pid, event->at_ns, (int64_t)(length_s * NS_PER_S));
    *(int64_t *)table_get_or_add(&counters->sources_reported_ns, hash_text(0, source),
                                 sizeof(int64_t)) = event->at_ns;
}

void counter_events_add(struct counter_events *counters, const struct trace_event *event)
{
    if (strcmp(event->type->provider, METRICS_PROVIDER) == 0) {
        add_metrics_event(counters, event);
    } else if (strcmp(event->type->name, "EventCounters") == 0) {
        struct payload_room *room = xrealloc(NULL, 1, sizeof *room);
        add_event_counter(counters, event, payload_decode(event, room));
        free(room);
    }
}

bool counter_events_are_behind(const struct counter_events *counters, int64_t at_ns)
{
    bool is_behind = counters->instruments.count && counters->meters_reported_ns < at_ns;
    table_each(entry, &counters->sources_reported_ns)
        is_behind |= *(const int64_t *)entry->value < at_ns;
    return is_behind;
}

void counter_events_finish(struct counter_events *counters)
{
    table_finish(&counters->instruments);
    table_finish_freeing(&counters->sources_reported_ns);
    vec_each(meter, &counters->new_meters)
        free(*meter);
    vec_finish(&counters->new_meters);
}
