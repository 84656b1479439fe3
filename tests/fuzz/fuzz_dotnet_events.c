/* What is made of the payloads that perfdash knows: counters, methods, pauses and the presets'
 * events. The input is a series of events, each a provider, an id, a length and a payload. */
#include "collectors/runtimes/dotnet/counter_events.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/method_table.h"
#include "collectors/runtimes/dotnet/web_requests.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/prometheus.h"
#include "snapshot/history.h"
#include "snapshot/value.h"

#include <assert.h>

static const struct trace_field counter_fields[] = {
    {"Name", .type = TYPE_STRING},       {"CounterType", .type = TYPE_STRING},
    {"IntervalSec", .type = TYPE_FLOAT}, {"Count", .type = TYPE_INT32},
    {"Mean", .type = TYPE_DOUBLE},       {"Increment", .type = TYPE_DOUBLE},
};

static void rewrite(struct trace_event event)
{
    static struct payload_room room;
    uint32_t id = event.type->id;
    for (const struct known_event *known = known_events; known->source; known++) {
        if (!known->rewrite || known->type.id != id)
            continue;
        event.type = &known->type;
        struct fields fields = payload_decode(&event, &room);
        if (known->rewrite(&fields, &room))
            free(fields_format(&fields));
    }
    char *path =
        xstrndup(event.payload.size ? (const char *)event.payload.data : "", event.payload.size);
    free(web_route(path, strchrnul(path, '[')));
    free(path);
}

/* Whatever the target reports, the snapshot must be one that perfdash can read again. */
static void save(const struct counter_tallies *tallies)
{
    struct snapshot *snapshot = snapshot_create();
    snapshot->elapsed_ns = 1;
    counter_tallies_collect(tallies, snapshot);
    history_extend(snapshot, NULL);
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    snapshot_write_json(stream, snapshot, NULL);
    fflush(stream);
    const struct snapshot *again = snapshot_parse(text, size, &(struct error){0});
    assert(again && again->counters.count == snapshot->counters.count);
    snapshot_write_prometheus(stream, again, false);
    fclose(stream);
    free(text);
    snapshot_release(again);
    snapshot_release(snapshot);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const providers[] = {METRICS_PROVIDER, "Shop", RUNTIME_PROVIDER,
                                            RUNTIME_PROVIDER "Rundown"};
    struct counter_patterns patterns = {.items = (const char *[]){"*:*"}, .count = 1};
    struct counter_tallies tallies = {0};
    struct counter_events counters = {&tallies, &patterns, .pid = 1};
    struct method_table methods = {0};
    int64_t at_ns = 0;
    for (struct bytes rest = {data, size}; rest.size > 3;
         rest = bytes_from(rest, 3U + rest.data[2])) {
        struct trace_type type = {providers[rest.data[0] % COUNT_OF(providers)], "EventCounters",
                                  rest.data[1], .fields = counter_fields,
                                  .field_count = COUNT_OF(counter_fields)};
        struct trace_event event = {&type, .at_ns = ++at_ns,
                                    .payload = bytes_slice(rest, 3, rest.data[2])};
        counter_events_add(&counters, &event);
        method_table_add(&methods, &event);
        method_table_name_at(&methods, bytes_number(event.payload, 16, 8), true);
        rewrite(event);
    }
    save(&tallies);
    method_table_finish(&methods);
    counter_events_finish(&counters);
    counter_tallies_finish(&tallies);
    return 0;
}
