#include "collectors/watcher/strand_watchpoints.h"

#include "base/clock.h"
#include "collectors/kernel/watchpoints.h"
#include "collectors/proc/task.h"

#include <errno.h>
#include <unistd.h>

enum {
    /* For one thread, between two polls. A return takes one; unwinders and profilers take others.
     */
    ALLOWED_HITS = 4,
    ALLOWED_HITS_IF_READ_OFTEN = 256,
    MOST_THREADS_OF_A_FIBER = 256,
};

/* A call that is proven for this long is likely to go on. */
#define LONG_NS (5 * NS_PER_MS)

struct watchpoint {
    uint32_t index;
    struct pd_watchpoint *kernel;
    VEC(struct watchpoint_event) events; /* one for each thread */
    int64_t armed_ns;
    uint64_t hits_allowed, hits_refunded;
};

struct watchpoints {
    struct maps *maps;
    int idle_fd;
    VEC(uint32_t) free_indexes;
};

struct watchpoints *watchpoints_create(struct maps *maps, int *code)
{
    struct watchpoints *watchpoints = xcalloc(1, sizeof *watchpoints);
    watchpoints->maps = maps;
    watchpoints->idle_fd = watchpoint_open_idle();
    *code = MAX(-watchpoints->idle_fd, 0);
    return watchpoints;
}

void watchpoints_destroy(struct watchpoints *watchpoints)
{
    if (!watchpoints)
        return;
    if (watchpoints->idle_fd >= 0)
        close(watchpoints->idle_fd);
    vec_finish(&watchpoints->free_indexes);
    free(watchpoints);
}

bool watchpoints_exist(const struct watchpoints *watchpoints)
{
    return watchpoints && watchpoints->idle_fd >= 0;
}

void watchpoint_release(struct watchpoints *watchpoints, struct strand_call *call)
{
    struct watchpoint *watchpoint = call->watchpoint;
    if (!watchpoint)
        return;
    vec_each(event, &watchpoint->events)
        watchpoint_close(event);
    vec_finish(&watchpoint->events);
    vec_push(&watchpoints->free_indexes, watchpoint->index);
    free(watchpoint);
    call->watchpoint = NULL;
}

int64_t watchpoint_armed_ns(const struct strand_call *call)
{
    return call->watchpoint ? call->watchpoint->armed_ns : INT64_MAX;
}

struct watchpoint_news watchpoint_read(struct watchpoints *watchpoints, struct strand_call *call)
{
    struct watchpoint *watchpoint = call->watchpoint;
    if (!watchpoint)
        return (struct watchpoint_news){0};
    uint64_t hits = SHARED_LOAD(watchpoint->kernel->hits) - watchpoint->hits_refunded;
    struct watchpoint_news news = {.ended_ns = (int64_t)SHARED_LOAD(watchpoint->kernel->ended_ns)};
    news.has_returned = news.ended_ns && watchpoint->kernel->has_returned;
    if (news.ended_ns || !hits)
        return news;
    if (hits >= watchpoint->hits_allowed) {
        call->is_read_often = true;
        watchpoint_release(watchpoints, call);
        return news;
    }
    vec_each(event, &watchpoint->events)
        watchpoint_allow(event, (int)hits);
    watchpoint->hits_refunded += hits;
    return news;
}

static bool ends_taken_calls(const struct strand *strand, uint64_t frame)
{
    vec_each(call, &strand->calls)
        if (call->frame == frame && call->taken.start_ns)
            return !strand->fiber;
    return false;
}

static bool arm(struct watchpoints *watchpoints, const struct strand *strand,
                struct strand_call *call, const pid_t *tids, size_t tid_count)
{
    struct maps *maps = watchpoints->maps;
    if (!watchpoints_exist(watchpoints))
        return false;
    uint32_t index = watchpoints->free_indexes.count
                         ? watchpoints->free_indexes.items[--watchpoints->free_indexes.count]
                         : mapped_add(&maps->watchpoints);
    if (!index)
        return false;
    struct watchpoint *watchpoint = call->watchpoint = xcalloc(1, sizeof *watchpoint);
    watchpoint->index = index;
    watchpoint->hits_allowed = call->is_read_often ? ALLOWED_HITS_IF_READ_OFTEN : ALLOWED_HITS;
    watchpoint->kernel = mapped_at(&maps->watchpoints, index);
    *watchpoint->kernel = (struct pd_watchpoint){
        .address = strand->stack_top + call->frame,
        .return_address = call->return_address,
        .fiber = strand->fiber,
        .exit.kind = ends_taken_calls(strand, call->frame) ? PD_ACTION_WATCHED : 0,
    };
    bool ok = true;
    for (size_t i = 0; ok && i < tid_count; i++) {
        struct watchpoint_event event;
        if (!watchpoint_open(&event, tids[i], watchpoint->kernel->address, maps->watchpoint_fd,
                             index)) {
            ok = errno == ESRCH && strand->fiber;
            continue;
        }
        vec_push(&watchpoint->events, event);
        ok = watchpoint_allow(&event, (int)watchpoint->hits_allowed);
    }
    watchpoint->armed_ns = clock_monotonic_ns();
    if (!ok)
        watchpoint_release(watchpoints, call);
    return ok;
}

struct choice {
    size_t indexes[WATCHPOINTS_A_THREAD];
    size_t count;
};

static bool is_chosen(const struct choice *choice, size_t index)
{
    for (size_t i = 0; i < choice->count; i++)
        if (choice->indexes[i] == index)
            return true;
    return false;
}

/* Calls that share a frame share the watchpoint of the last. */
static void choose(struct choice *choice, const struct strand *strand, size_t index)
{
    const struct strand_call *calls = strand->calls.items;
    while (index + 1 < strand->calls.count && calls[index + 1].frame == calls[index].frame)
        index++;
    if (choice->count < WATCHPOINTS_A_THREAD && !is_chosen(choice, index))
        choice->indexes[choice->count++] = index;
}

/* A watchpoint also proves the calls around its own. So after the outermost call come the innermost
 * one that looks long and those inside it, and the watchpoints move inwards from look to look. */
void watchpoints_assign(struct watcher_handles *handles, struct strand *strand)
{
    struct strand_call *calls = strand->calls.items;
    size_t count = strand->calls.count;
    size_t first = 0;
    for (size_t i = 0; i < count; i++)
        if (calls[i].taken.start_ns || calls[i].alive_ns - calls[i].since_ns >= LONG_NS)
            first = i;
    struct choice choice = {0};
    for (size_t step = 0; count && step <= count; step++)
        choose(&choice, strand, step ? (first + step - 1) % count : 0);
    for (size_t i = 0; i < count; i++)
        if (!is_chosen(&choice, i))
            watchpoint_release(handles->watchpoints, &calls[i]);
    for (size_t i = 0; i < choice.count; i++)
        if (!calls[choice.indexes[i]].watchpoint)
            arm(handles->watchpoints, strand, &calls[choice.indexes[i]], &strand->tid, 1);
}

bool watchpoints_assign_to_fiber(struct watcher_handles *handles, struct strand *strand)
{
    struct task_ids tids = {0};
    task_list(strand->pid, &tids);
    bool ok = tids.count <= MOST_THREADS_OF_A_FIBER &&
              arm(handles->watchpoints, strand, strand->calls.items, tids.items, tids.count);
    vec_finish(&tids);
    return ok;
}

/* That is rare enough for the moment without a watchpoint to be let pass. */
void watchpoints_follow_fiber(struct watcher_handles *handles, struct strand *strand)
{
    struct strand_call *call = strand->calls.items;
    struct task_stat stat;
    if (!strand->calls.count || !call->watchpoint || !task_stat_read(strand->pid, 0, &stat) ||
        (call->watchpoint->kernel->address == strand->stack_top + call->frame &&
         call->watchpoint->events.count == (size_t)stat.threads))
        return;
    int64_t armed_ns = call->watchpoint->armed_ns;
    watchpoint_release(handles->watchpoints, call);
    if (watchpoints_assign_to_fiber(handles, strand))
        call->watchpoint->armed_ns = armed_ns;
}
