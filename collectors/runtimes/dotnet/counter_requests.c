#include "collectors/runtimes/dotnet/counter_requests.h"

#include "base/clock.h"
#include "base/text.h"
#include "collectors/runtimes/dotnet/providers.h"
#include "collectors/runtimes/dotnet/registry.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    KEYWORD_VALUES = 2,
    KEYWORD_INSTRUMENTS = 4,
    MOST_NAMES = 4096,
    MOST_NAME_BYTES = 256,
    NAMES_A_REQUEST = 48, /* it is limited to 64 KiB */
};

static const char *const framework_sources[] = {
    "System.Runtime",
    "System.Net.Http",
    "System.Net.NameResolution",
    "System.Net.Security",
    "System.Net.Sockets",
    "Microsoft.AspNetCore.Hosting",
    "Microsoft.AspNetCore.Http.Connections",
    "Microsoft-AspNetCore-Server-Kestrel",
};

void counter_requests_init(struct counter_requests *requests)
{
    *requests = (struct counter_requests){
        .arena = arena_create(),
        .settings = {.most_histograms = 100, .most_series = 1000, .interval_s = 1},
    };
}

void counter_requests_finish(struct counter_requests *requests)
{
    vec_finish(&requests->patterns);
    vec_finish(&requests->sources.all);
    vec_finish(&requests->meters.all);
    table_finish(&requests->wanted);
    arena_release(requests->arena);
}

/* The runtime's syntax for arguments has no escapes. */
static void want(struct counter_requests *requests, struct wanted_names *names, const char *name)
{
    uint64_t key = hash_text((uintptr_t)names, name);
    if (!*name || strpbrk(name, ";=,\"\r\n") || strlen(name) > MOST_NAME_BYTES ||
        table_get(&requests->wanted, key) || requests->wanted.count == MOST_NAMES)
        return;
    table_put(&requests->wanted, key, names);
    vec_push(&names->all, arena_strdup(requests->arena, name));
    requests->is_due = true;
}

static bool is_glob(const char *text)
{
    return strpbrk(text, "*?\\") != NULL;
}

void counter_requests_add(struct counter_requests *requests, const char *pattern)
{
    vec_each(known, &requests->patterns)
        if (strcmp(*known, pattern) == 0)
            return;
    vec_push(&requests->patterns, arena_strdup(requests->arena, pattern));
    size_t length = strcspn(pattern, ":");
    const char *source = arena_strndup(requests->arena, pattern, length);
    const char *name = pattern + length + (pattern[length] == ':');
    if (!is_glob(source)) {
        want(requests, &requests->sources, source);
        want(requests, &requests->meters,
             is_glob(name) ? source : arena_printf(requests->arena, "%s\\%s", source, name));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(framework_sources); i++)
        if (text_glob(source, framework_sources[i]))
            want(requests, &requests->sources, framework_sources[i]);
    requests->has_source_globs = true;
    /* The runtime answers any request with a list of its instruments. */
    requests->is_due = true;
}

static bool is_matched_by_glob(const struct counter_requests *requests, const char *name)
{
    bool is_matched = false;
    vec_each(pattern, &requests->patterns) {
        char *source = xstrndup(*pattern, strcspn(*pattern, ":"));
        is_matched |= is_glob(source) && text_glob(source, name);
        free(source);
    }
    return is_matched;
}

/* The sources of Microsoft.Extensions have no counters, and to enable its logging would replace
 * the filters that another tool has set. */
void counter_requests_search(struct counter_requests *requests, const struct space *space,
                             pid_t tid)
{
    uint64_t address = registry_find(space, tid);
    struct arena *arena = arena_create();
    struct registry providers = {0};
    if (address)
        registry_read(tid, address, arena, &providers);
    vec_each(provider, &providers)
        if (provider_is_ordinary(provider->name) && is_matched_by_glob(requests, provider->name) &&
            !text_glob("Microsoft-Extensions-*", provider->name))
            want(requests, &requests->sources, provider->name);
    vec_finish(&providers);
    arena_release(arena);
}

void counter_requests_learn(struct counter_requests *requests, struct counter_events *counters)
{
    vec_each(meter, &counters->new_meters) {
        if (is_matched_by_glob(requests, *meter))
            want(requests, &requests->meters, *meter);
        free(*meter);
    }
    counters->new_meters.count = 0;
    struct meter_settings others = counters->others, ours = requests->settings;
    counters->others.interval_s = 0;
    if (others.interval_s > 0 &&
        (others.interval_s != ours.interval_s || others.most_series != ours.most_series ||
         others.most_histograms != ours.most_histograms)) {
        requests->settings = others;
        requests->meters.asked = 0;
        requests->is_due = true;
    }
}

/* Listeners to meters share one session in the runtime, which counts them by their ids. One
 * that joins it is told of the instruments only if it names a meter, so a made-up one is named. */
static const char *metrics_arguments(struct counter_requests *requests)
{
    struct wanted_names *meters = &requests->meters;
    const struct meter_settings *settings = &requests->settings;
    const char *text =
        arena_printf(requests->arena,
                     "SessionId=SHARED;ClientId=perfdash-%d-%" PRId64
                     ";RefreshInterval=%g;MaxTimeSeries=%lu;MaxHistograms=%lu;Metrics=perfdash",
                     getpid(), clock_monotonic_ns(), settings->interval_s, settings->most_series,
                     settings->most_histograms);
    for (int i = 0; i < NAMES_A_REQUEST && meters->asked < meters->all.count; i++)
        text = arena_printf(requests->arena, "%s,%s", text, meters->all.items[meters->asked++]);
    return text;
}

/* An EventSource sends its counters at any level, so the highest keeps its other events out. */
const struct eventpipe_request *counter_requests_next(struct counter_requests *requests)
{
    if (!requests->is_due)
        return NULL;
    struct wanted_names *sources = &requests->sources;
    struct provider *providers = arena_new(requests->arena, struct provider, 1 + NAMES_A_REQUEST);
    struct eventpipe_request request = {providers, .provider_count = 1};
    providers[0] = (struct provider){METRICS_PROVIDER, KEYWORD_VALUES | KEYWORD_INSTRUMENTS,
                                     LEVEL_INFO, metrics_arguments(requests)};
    while (request.provider_count <= NAMES_A_REQUEST && sources->asked < sources->all.count) {
        const char *name = sources->all.items[sources->asked++];
        if (strcmp(name, METRICS_PROVIDER) != 0)
            providers[request.provider_count++] =
                (struct provider){name, 0, LEVEL_CRITICAL, "EventCounterIntervalSec=1"};
    }
    requests->is_due =
        sources->asked < sources->all.count || requests->meters.asked < requests->meters.all.count;
    return arena_copy(requests->arena, &request, 1, sizeof request);
}
