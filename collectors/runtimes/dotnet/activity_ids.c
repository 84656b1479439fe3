#include "collectors/runtimes/dotnet/activity_ids.h"

#include "base/clock.h"
#include "collectors/runtimes/dotnet/detect.h"
#include "collectors/runtimes/dotnet/providers.h"

enum {
    TASKS_FLOW_ACTIVITY_IDS = 0x80
};

struct progress {
    int64_t on_ns;
    bool is_confirmed;
};

static const struct provider provider = {ACTIVITY_PROVIDER, TASKS_FLOW_ACTIVITY_IDS,
                                         .level = LEVEL_INFO};
static const struct eventpipe_request request = {&provider, .provider_count = 1};

void activity_ids_finish(struct activity_ids *ids)
{
    table_finish_freeing(&ids->by_pid);
}

static void on_event(void *context, const struct trace_event *event)
{
    (void)context;
    (void)event;
}

/* `at_ns` is when the runtime was asked. By now it has answered. */
static void on_start(void *context, pid_t pid, int64_t at_ns)
{
    struct activity_ids *ids = context;
    struct progress *progress = table_get_or_add(&ids->by_pid, (uint64_t)pid, sizeof *progress);
    (void)at_ns;
    if (!progress->on_ns)
        progress->on_ns = clock_monotonic_ns();
}

void activity_ids_want(struct activity_ids *ids)
{
    if (!ids->feed)
        ids->feed = feeds_add(ids->feeds, &request,
                              (struct feed_listener){on_event, on_start, .context = ids});
}

bool activity_ids_review(struct activity_ids *ids)
{
    if (!ids->feed)
        return false;
    bool has_any = false;
    bool is_needed = false;
    vec_each(process, &ids->target->processes.all) {
        const struct progress *progress = table_get(&ids->by_pid, (uint64_t)(*process)->pid);
        has_any |= progress != NULL;
        is_needed |= progress ? !progress->is_confirmed : dotnet_is_in((*process)->space);
    }
    feed_set_wanted(ids->feed, is_needed || !has_any);
    return is_needed;
}

bool activity_ids_were_on(const struct activity_ids *ids, pid_t pid, int64_t at_ns)
{
    const struct progress *progress = table_get(&ids->by_pid, (uint64_t)pid);
    return progress && progress->on_ns <= at_ns;
}

void activity_ids_confirm(struct activity_ids *ids, pid_t pid, int64_t at_ns)
{
    struct progress *progress = table_get(&ids->by_pid, (uint64_t)pid);
    if (progress && progress->on_ns <= at_ns)
        progress->is_confirmed = true;
}

void activity_ids_forget(struct activity_ids *ids, pid_t pid)
{
    free(table_remove(&ids->by_pid, (uint64_t)pid));
}
