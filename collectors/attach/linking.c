#include "collectors/attach/linking.h"

#include "base/clock.h"
#include "collectors/attach/liveness.h"
#include "collectors/attach/placement.h"
#include "collectors/attach/spans.h"
#include "collectors/engine.h"
#include "collectors/kernel/trial.h"
#include "collectors/poll/open_calls.h"

#include <errno.h>
#include <unistd.h>

/* A link can only be replaced whole, at some 20 us a spot, so a change to one spot touches at most
 * this many. */
enum {
    MOST_SPOTS_A_LINK = 128
};

static void close_link(struct engine *engine, struct placed_link *placed)
{
    link_close(engine->closer, placed->link);
    link_close(engine->closer, placed->anchor);
    vec_finish(&placed->spots);
}

void linking_drop(struct engine *engine, struct process *process)
{
    vec_each(placed, &process->links)
        close_link(engine, placed);
    vec_finish(&process->links);
}

/* A multi link sets no breakpoints once the main thread has gone. Perf events on another thread
 * do, and the link's program then runs at them. */
static struct link *create_anchor(struct link_request request, pid_t tid)
{
    request.method = LINK_PERF;
    request.pid = tid;
    request.program_fd = trial_load_empty_uprobe(LINK_PERF);
    if (request.program_fd < 0)
        return NULL;
    struct link *anchor = link_create(&request, NULL);
    close(request.program_fd);
    return anchor;
}

/* Takes over `placed->spots`. */
static bool create_link_on(struct engine *engine, struct process *process, int file_fd,
                           struct placed_link *placed, struct error *error)
{
    const struct spot *first = placed->spots.items[0];
    struct link_site *sites = xcalloc(placed->spots.count, sizeof *sites);
    uint32_t serial = ++process->last_serial & PD_MASK(PD_SERIAL_BITS);
    for (size_t i = 0; i < placed->spots.count; i++) {
        const struct spot *spot = placed->spots.items[i];
        image_file_offset(spot->file->image, spot->address, &sites[i].file_offset);
        sites[i].semaphore_offset = spot->semaphore_offset;
        sites[i].cookie = program_cookie(spot->id, process->token, serial);
    }
    bool multi = engine->features.method == LINK_MULTI;
    struct link_request request = {
        .method = engine->features.method,
        .program_fd = engine->program->hit_fd,
        .file_fd = file_fd,
        .pid = multi ? process->pid : process->anchor_tid,
        .on_return = first->on_return,
        .sites = sites,
        .site_count = placed->spots.count,
        .closer = engine->closer,
    };
    placed->link = link_create(&request, error);
    if (placed->link && multi && process->anchor_tid != process->pid)
        placed->anchor = create_anchor(request, process->anchor_tid);
    bool refusals = false;
    for (size_t i = 0; i < placed->spots.count; i++) {
        placed->spots.items[i]->refused |= sites[i].refused;
        refusals |= sites[i].refused;
    }
    free(sites);
    if (refusals)
        placement_review_refusals(engine);
    bool ok = placed->link != NULL;
    if (ok)
        vec_push(&process->links, *placed);
    else
        vec_finish(&placed->spots);
    *placed = (struct placed_link){0};
    return ok;
}

/* A process may run either copy of a file that overlayfs has copied up, so both are linked. */
static bool create_link(struct engine *engine, struct process *process, struct placed_link *placed,
                        struct error *error)
{
    struct image *image = placed->spots.items[0]->file->image;
    int lower_fd = lower_files_get(&engine->lower_files, image, process->anchor_tid);
    struct placed_link lower = {0};
    for (size_t i = 0; lower_fd >= 0 && i < placed->spots.count; i++)
        vec_push(&lower.spots, placed->spots.items[i]);
    bool ok = create_link_on(engine, process, image_fd(image), placed, error) &&
              (!lower.spots.count || create_link_on(engine, process, lower_fd, &lower, error));
    vec_finish(&lower.spots);
    return ok;
}

/* Links the file's wanted spots of one kind that do not bear `stamp`. */
static bool link_missing(struct engine *engine, struct process *process,
                         const struct spot_file *file, bool on_return, uint64_t stamp,
                         struct error *error)
{
    struct placed_link placed = {0};
    vec_each(spot, &file->wanted) {
        if ((*spot)->stamp == stamp || (*spot)->on_return != on_return || (*spot)->refused ||
            liveness_withholds(process, *spot))
            continue;
        vec_push(&placed.spots, *spot);
        if (placed.spots.count == MOST_SPOTS_A_LINK &&
            !create_link(engine, process, &placed, error))
            return false;
    }
    return !placed.spots.count || create_link(engine, process, &placed, error);
}

static bool all_wanted(const struct process *process, const struct placed_link *placed)
{
    vec_each(spot, &placed->spots)
        if (!(*spot)->users || liveness_withholds(process, *spot))
            return false;
    return true;
}

struct retired_link {
    struct placed_link placed;
    uint64_t unwanted_hits; /* lately, at the spots that are to go */
};

static int compare_retired(const void *a, const void *b)
{
    return COMPARE(((const struct retired_link *)b)->unwanted_hits,
                   ((const struct retired_link *)a)->unwanted_hits);
}

static struct retired_link retire(const struct placed_link *placed)
{
    struct retired_link retired = {*placed, 0};
    vec_each(spot, &placed->spots)
        retired.unwanted_hits += (*spot)->users ? 0 : (*spot)->recent_hits + (*spot)->earlier_hits;
    return retired;
}

/* Links anew what is still wanted of a retired link, unless it bears `stamp`. */
static bool link_survivors(struct engine *engine, struct process *process,
                           const struct placed_link *retired, uint64_t stamp, struct error *error)
{
    struct placed_link placed = {0};
    vec_each(spot, &retired->spots) {
        if ((*spot)->users && !(*spot)->refused && (*spot)->stamp != stamp &&
            !liveness_withholds(process, *spot))
            vec_push(&placed.spots, *spot);
        (*spot)->stamp = stamp;
    }
    return !placed.spots.count || create_link(engine, process, &placed, error);
}

bool linking_update(struct engine *engine, struct process *process, bool renew, struct error *error)
{
    liveness_prepare(engine, process);
    uint64_t stamp = ++engine->spots.last_stamp;
    VEC(struct retired_link) retired = {0};
    for (size_t i = process->links.count; i-- > 0;) {
        struct placed_link *placed = &process->links.items[i];
        for (size_t j = 0; !renew && j < placed->spots.count; j++)
            placed->spots.items[j]->stamp = stamp;
        if (renew || !all_wanted(process, placed)) {
            vec_push(&retired, retire(placed));
            vec_swap_remove(&process->links, i);
        }
    }
    /* Files that the process has not mapped are linked too: the kernel probes them as they load. */
    struct error cause = {0};
    bool ok = true;
    vec_each(file, &engine->spots.files)
        ok = ok && link_missing(engine, process, *file, true, stamp, &cause) &&
             link_missing(engine, process, *file, false, stamp, &cause);
    /* The hottest first. Each goes only after its successor has come, so that a spot which stays
     * wanted is never without a probe. */
    vec_sort(&retired, compare_retired);
    stamp = ++engine->spots.last_stamp;
    vec_each(link, &retired) {
        ok = ok && (renew || link_survivors(engine, process, &link->placed, stamp, &cause));
        close_link(engine, &link->placed);
    }
    vec_finish(&retired);
    if (ok)
        program_set_ready(engine->program, process->token, true);
    if (ok || cause.code == ESRCH)
        return true;
    if (error)
        *error = cause;
    return error_prefix(error, "cannot probe process %d", process->pid);
}

static void switch_rows(struct engine *engine, bool on)
{
    vec_each(probed, &engine->probed.all)
        if ((*probed)->counting != on && ((*probed)->placed && (*probed)->phase == TURN_TIMING &&
                                          probed_is_live(engine, *probed)) == on)
            probed_set_counting(*probed, on);
}

int64_t linking_review(struct engine *engine)
{
    bool news = liveness_take_news(engine);
    int64_t now_ns = clock_monotonic_ns();
    int64_t next_ns = INT64_MAX;
    vec_each(process, &engine->processes.all) {
        struct error error = {0};
        if (liveness_look(engine, *process, news, now_ns) &&
            !linking_update(engine, *process, false, &error))
            journal_note(&engine->journal, "%s", error.message);
        next_ns = MIN(next_ns, liveness_due_ns(*process));
    }
    if (liveness_take_change(engine)) {
        switch_rows(engine, false);
        open_calls_drop_stopped(engine);
        switch_rows(engine, true);
        open_calls_find_earlier(engine);
    }
    return next_ns;
}

bool linking_apply(struct engine *engine, struct error *error)
{
    spans_follow_points(engine);
    probed_set_refresh(&engine->probed);
    switch_rows(engine, false);
    /* This also takes calls that slipped in as their row stopped, before new exits can end them. */
    open_calls_drop_stopped(engine);
    spots_refresh(engine);
    bool ok = true;
    vec_each(process, &engine->processes.all)
        ok &= linking_update(engine, *process, false, ok ? error : NULL);
    if (engine->started_ns == 0)
        engine->started_ns = clock_monotonic_ns();
    switch_rows(engine, true);
    vec_each(probed, &engine->probed.all)
        (*probed)->exits_were_in = probed_has_exits(*probed);
    return ok;
}

void linking_apply_or_note(struct engine *engine)
{
    struct error error = {0};
    if (!linking_apply(engine, &error))
        journal_note(&engine->journal, "%s", error.message);
}
