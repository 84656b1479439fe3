#include "collectors/runtimes/dotnet/activities.h"

struct activities {
    struct target *target;
};

struct activities *activities_create(struct target *target)
{
    struct activities *activities = xcalloc(1, sizeof *activities);
    activities->target = target;
    return activities;
}

void activities_destroy(struct activities *activities)
{
    free(activities);
}

void activities_forget(struct activities *activities)
{
    (void)activities;
}

pid_t activities_find(struct activities *activities, pid_t pid, uint64_t activity, pid_t first_tid)
{
    (void)activities, (void)pid, (void)activity;
    return first_tid;
}
