#include "collectors/runtimes/inventory.h"

#include "base/clock.h"
#include "collectors/runtimes/dotnet/counter_requests.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/event_rules.h"
#include "collectors/runtimes/dotnet/ipc.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/method_table.h"
#include "collectors/runtimes/dotnet/providers.h"
#include "collectors/runtimes/dotnet/registry.h"
#include "snapshot/counter_stats.h"

#include <poll.h>

#define PATIENCE_NS (3 * NS_PER_S)
/* An EventCounter tells of itself only by its first report, a second after its source is enabled.
 * The sources are enabled one by one, so others may follow the first by this much. */
#define LATER_REPORTS_NS (300 * NS_PER_MS)

enum {
    POLL_MS = 10,
    MOST_FIELDS_TOLD = 16,
};

struct inventory {
    struct method_table methods;
    struct counter_requests requests;
    struct counter_tallies tallies;
    struct counter_events counters;
    struct eventpipe *counter_pipe; /* NULL unless it is open */
    pid_t pid;
    uint64_t registry; /* 0 if it cannot be read */
};

static void wait_for(const struct eventpipe *pipe)
{
    poll(&(struct pollfd){eventpipe_fd(pipe), POLLIN, 0}, 1, POLL_MS);
}

static void read_methods(struct inventory *inventory, pid_t pid)
{
    struct eventpipe *rundown = rundown_start(pid, NULL);
    int64_t until_ns = clock_monotonic_ns() + PATIENCE_NS;
    while (rundown && !rundown_read(rundown, &inventory->methods) &&
           clock_monotonic_ns() < until_ns)
        wait_for(rundown);
    eventpipe_destroy(rundown);
}

/* A request with a glob subscribes to no meter, but has the runtime list its instruments. */
static void ask_for_counters(struct inventory *inventory, const struct endpoint *endpoint,
                             int version, const struct space *space, const char *pattern)
{
    dotnet_await_startup(space->pid);
    counter_requests_add(&inventory->requests, "*:*");
    counter_requests_add(&inventory->requests, pattern);
    counter_requests_search(&inventory->requests, space, space->pid);
    inventory->requests.meters.asked = inventory->requests.meters.all.count;
    inventory->counters = (struct counter_events){
        &inventory->tallies, &inventory->requests.patterns, endpoint->pid, .only_lists = true};
    inventory->counter_pipe =
        eventpipe_create(endpoint, version, counter_requests_next(&inventory->requests), NULL);
}

struct inventory *inventory_create(const struct space *space, struct inventory_options options,
                                   struct error *error)
{
    struct endpoint endpoint;
    int version = 0;
    if (!space->pid || !dotnet_is_in(space) || !ipc_open(&endpoint, space->pid, &version, error))
        return NULL;
    struct inventory *inventory = xcalloc(1, sizeof *inventory);
    inventory->pid = space->pid;
    inventory->registry = registry_find(space, space->pid);
    counter_requests_init(&inventory->requests);
    if (options.counters)
        ask_for_counters(inventory, &endpoint, version, space, options.counters);
    endpoint_close(&endpoint);
    if (options.code)
        read_methods(inventory, space->pid);
    return inventory;
}

void inventory_destroy(struct inventory *inventory)
{
    if (!inventory)
        return;
    eventpipe_destroy(inventory->counter_pipe);
    counter_events_finish(&inventory->counters);
    counter_tallies_finish(&inventory->tallies);
    counter_requests_finish(&inventory->requests);
    method_table_finish(&inventory->methods);
    free(inventory);
}

static struct code_name name_at(void *inventory, const struct code_sighting *sighting)
{
    const struct inventory *self = inventory;
    return sighting->pid == self->pid
               ? method_table_name_at(&self->methods, sighting->address, true)
               : (struct code_name){0};
}

struct code_namer inventory_namer(struct inventory *inventory)
{
    return (struct code_namer){name_at, inventory};
}

static void read_counters(struct inventory *inventory)
{
    struct eventpipe *pipe = inventory->counter_pipe;
    int64_t stop_ns = clock_monotonic_ns() + PATIENCE_NS;
    int64_t until_ns = stop_ns + NS_PER_S;
    while (pipe && eventpipe_state(pipe) < EVENTPIPE_ENDED && clock_monotonic_ns() < until_ns) {
        const struct trace_event *event = eventpipe_peek(pipe);
        if (inventory->counters.sources_reported_ns.count)
            stop_ns = MIN(stop_ns, clock_monotonic_ns() + LATER_REPORTS_NS);
        if (clock_monotonic_ns() > stop_ns)
            eventpipe_stop(pipe);
        if (!event) {
            wait_for(pipe);
            continue;
        }
        counter_events_add(&inventory->counters, event);
        eventpipe_advance(pipe);
    }
}

static struct catalog_entry entry_for(struct arena *arena, const char *prefix, const char *name,
                                      const char *detail)
{
    return (struct catalog_entry){.name = arena_strdup(arena, name),
                                  .module = ".NET",
                                  .is_event = true,
                                  .prefix = prefix,
                                  .detail = arena_strdup(arena, detail)};
}

/* A source tells its events only once it has been enabled, as it is to ask for its counters. */
static void list_source(pid_t pid, const struct registered *provider, struct arena *arena,
                        struct catalog_entries *entries)
{
    struct arena *scratch = arena_create();
    struct trace_types types = {0};
    registry_read_events(pid, provider, scratch, &types);
    vec_push(entries, entry_for(arena, "event", arena_printf(scratch, "%s:*", provider->name),
                                "all events of this source"));
    vec_each(type, &types) {
        if (!(*type)->id || !event_is_ordinary(*type))
            continue;
        const char *detail = event_level_name((*type)->level);
        for (size_t i = 0; i < MIN((*type)->field_count, MOST_FIELDS_TOLD); i++)
            detail =
                arena_printf(scratch, "%s%s%s", detail, i ? ", " : ": ", (*type)->fields[i].name);
        char *name = event_full_name(*type);
        vec_push(entries, entry_for(arena, "event", name, detail));
        free(name);
    }
    vec_finish(&types);
    arena_release(scratch);
}

static void list_events(const struct inventory *inventory, struct arena *arena,
                        struct catalog_entries *entries)
{
    struct registry providers = {0};
    if (inventory->registry)
        registry_read(inventory->pid, inventory->registry, arena, &providers);
    vec_each(provider, &providers)
        if (provider_is_ordinary(provider->name))
            list_source(inventory->pid, provider, arena, entries);
    vec_finish(&providers);
    for (const struct known_event *known = known_events; known->source; known++) {
        const char *name = arena_printf(arena, "%s:%s", known->type.provider, known->type.name);
        if (strcmp(known->type.provider, RUNTIME_PROVIDER) == 0)
            vec_push(entries, entry_for(arena, "event", name, event_level_name(known->type.level)));
    }
}

void inventory_list(struct inventory *inventory, struct arena *arena,
                    struct catalog_entries *entries)
{
    read_counters(inventory);
    struct snapshot *snapshot = snapshot_create();
    counter_tallies_collect(&inventory->tallies, snapshot);
    vec_each(counter, &snapshot->counters) {
        const char *detail = arena_printf(arena, "%s%s%s%s%s", counter_kind_names[counter->kind],
                                          *counter->unit ? " in " : "", counter->unit,
                                          *counter->description ? ": " : "", counter->description);
        vec_push(entries, entry_for(arena, "counter", counter->name, detail));
    }
    snapshot_release(snapshot);
    list_events(inventory, arena, entries);
}
