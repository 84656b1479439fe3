#include "collectors/runtimes/monitors.h"

#include <sys/epoll.h>

static const struct monitor_type *const types[] = {
    &dotnet_events_monitor, &dotnet_counters_monitor,
    &dotnet_names_monitor, /* the last, since it revises what the others have added */
};

#define TYPE_COUNT COUNT_OF(types)

struct monitors {
    struct monitor_handles handles;
    size_t count;
    const struct monitor_type *types[TYPE_COUNT + 1];
    void *each[TYPE_COUNT + 1];
};

/* The index of the type that takes it, or TYPE_COUNT. */
static size_t taker_of(const char *probe)
{
    size_t i = 0;
    while (i < TYPE_COUNT && !(types[i]->takes && types[i]->takes(probe)))
        i++;
    return i;
}

bool monitors_take(const char *probe)
{
    return taker_of(probe) < TYPE_COUNT;
}

static struct selection share_of(const struct selection *selection, size_t taker)
{
    struct selection share = *selection;
    share.probes = (__typeof__(share.probes)){0};
    share.spans = (__typeof__(share.spans)){0};
    vec_each(rule, &selection->probes)
        if (taker_of(rule->probe) == taker)
            vec_push(&share.probes, *rule);
    vec_each(span, &selection->spans)
        if (taker_of(span->points.items[0].probe) == taker)
            vec_push(&share.spans, *span);
    return share;
}

struct selection monitors_leave(const struct selection *selection)
{
    return share_of(selection, TYPE_COUNT);
}

bool monitors_await_runtime(const struct space *space)
{
    for (size_t i = 0; i < TYPE_COUNT; i++)
        if (types[i]->awaits_runtime && types[i]->awaits_runtime(space))
            return true;
    return false;
}

bool monitors_fit(pid_t pid)
{
    struct image_cache *images = image_cache_create();
    struct space *space = space_read(images, pid, NULL);
    bool fits = false;
    for (size_t i = 0; space && i < TYPE_COUNT; i++)
        fits |= types[i]->fits && types[i]->fits(space);
    space_release(space);
    image_cache_destroy(images);
    return fits;
}

bool monitors_suffice(const struct selection *selection)
{
    bool all = selection->probes.count + selection->spans.count > 0;
    vec_each(rule, &selection->probes)
        all &= monitors_take(rule->probe);
    vec_each(span, &selection->spans)
        all &= monitors_take(span->points.items[0].probe);
    return all;
}

struct monitors *monitors_create(const struct monitor_handles *handles)
{
    struct monitors *monitors = xcalloc(1, sizeof *monitors);
    monitors->handles = *handles;
    for (size_t i = 0; i < TYPE_COUNT; i++)
        monitors_adopt(monitors, types[i], types[i]->create(&monitors->handles));
    return monitors;
}

struct monitor_handles *monitors_handles(struct monitors *monitors)
{
    return &monitors->handles;
}

void monitors_adopt(struct monitors *monitors, const struct monitor_type *type, void *monitor)
{
    monitors->types[monitors->count] = type;
    monitors->each[monitors->count++] = monitor;
}

void monitors_destroy(struct monitors *monitors)
{
    for (size_t i = 0; monitors && i < monitors->count; i++)
        monitors->types[i]->destroy(monitors->each[i]);
    free(monitors);
}

static bool check_points(const struct span_rule *span, struct error *error)
{
    const char *first = span->points.items[0].probe;
    vec_each(point, &span->points)
        if (taker_of(point->probe) != taker_of(first))
            return error_usage(error,
                               "span %s: '%s' and '%s' are seen in different ways, so they "
                               "cannot be points of one span",
                               span->name, first, point->probe);
    return true;
}

bool monitors_add(struct monitors *monitors, const struct selection *selection, bool may_wait,
                  struct error *error)
{
    bool ok = true;
    arena_keep(monitors->handles.target->arena, selection->arena);
    vec_each(span, &selection->spans)
        ok = ok && check_points(span, error);
    for (size_t i = 0; ok && i < TYPE_COUNT; i++) {
        struct selection share = share_of(selection, i);
        if (share.probes.count + share.spans.count > 0)
            ok = types[i]->add(monitors->each[i], &share, may_wait, error);
        vec_finish(&share.probes);
        vec_finish(&share.spans);
    }
    return ok;
}

bool monitors_remove(struct monitors *monitors, uint32_t row_id)
{
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->remove && monitors->types[i]->remove(monitors->each[i], row_id))
            return true;
    return false;
}

static const struct parameter_listing *fields_from(const struct monitors *monitors, size_t index,
                                                   uint32_t row_id)
{
    return monitors->types[index]->list_fields
               ? monitors->types[index]->list_fields(monitors->each[index], row_id)
               : NULL;
}

const struct parameter_listing *monitors_list_fields(const struct monitors *monitors,
                                                     uint32_t row_id)
{
    const struct parameter_listing *listing = NULL;
    for (size_t i = 0; !listing && i < monitors->count; i++)
        listing = fields_from(monitors, i, row_id);
    return listing;
}

bool monitors_edit(struct monitors *monitors, const struct row_edit *edit, struct error *error)
{
    for (size_t i = 0; i < monitors->count; i++) {
        const struct parameter_listing *listing = fields_from(monitors, i, edit->row_id);
        if (!listing)
            continue;
        arena_release(listing->arena);
        monitors->types[i]->edit(monitors->each[i], edit, error);
        return true;
    }
    return false;
}

void monitors_list_edited(const struct monitors *monitors, struct edited_rows *edited)
{
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->list_edited)
            monitors->types[i]->list_edited(monitors->each[i], edited);
}

const char *monitors_unmatched(const struct monitors *monitors)
{
    const char *probe = NULL;
    for (size_t i = 0; !probe && i < monitors->count; i++)
        probe =
            monitors->types[i]->unmatched ? monitors->types[i]->unmatched(monitors->each[i]) : NULL;
    return probe;
}

void monitors_watch(const struct monitors *monitors, int epoll_fd)
{
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->fd)
            epoll_ctl(epoll_fd, EPOLL_CTL_ADD, monitors->types[i]->fd(monitors->each[i]),
                      &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

int64_t monitors_poll(struct monitors *monitors)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; i < monitors->count; i++) {
        int64_t due_ns =
            monitors->types[i]->poll ? monitors->types[i]->poll(monitors->each[i]) : INT64_MAX;
        next_ns = MIN(next_ns, due_ns);
    }
    return next_ns;
}

int64_t monitors_lag_ns(const struct monitors *monitors)
{
    int64_t longest_ns = 0;
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->lag_ns)
            longest_ns = MAX(longest_ns, monitors->types[i]->lag_ns(monitors->each[i]));
    return longest_ns;
}

void monitors_catch_up(struct monitors *monitors, pid_t pid)
{
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->catch_up)
            monitors->types[i]->catch_up(monitors->each[i], pid);
}

void monitors_drain(struct monitors *monitors)
{
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->drain)
            monitors->types[i]->drain(monitors->each[i]);
}

bool monitors_check(struct monitors *monitors)
{
    bool newly_stuck = false;
    for (size_t i = 0; i < monitors->count; i++)
        newly_stuck |= monitors->types[i]->check && monitors->types[i]->check(monitors->each[i]);
    return newly_stuck;
}

void monitors_reset_recent(struct monitors *monitors)
{
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->reset_recent)
            monitors->types[i]->reset_recent(monitors->each[i]);
}

void monitors_collect(struct monitors *monitors, struct snapshot *snapshot)
{
    for (size_t i = 0; i < monitors->count; i++)
        if (monitors->types[i]->collect)
            monitors->types[i]->collect(monitors->each[i], snapshot);
}
