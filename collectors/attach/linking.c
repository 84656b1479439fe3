#include "collectors/attach/linking.h"

#include "base/clock.h"
#include "base/progress.h"
#include "collectors/attach/constant_pages.h"
#include "collectors/attach/liveness.h"
#include "collectors/attach/overlay.h"
#include "collectors/attach/placement.h"
#include "collectors/attach/spans.h"
#include "collectors/kernel/trial.h"

#include <errno.h>
#include <unistd.h>

/* A link can only be replaced whole, at some 20 us a uprobe, so a change to one uprobe touches at
 * most this many. */
enum {
    MOST_UPROBES_A_LINK = 128
};

static void close_link(struct probes *probes, struct placed_link *placed)
{
    link_close(probes->closer, placed->link);
    link_close(probes->closer, placed->anchor);
    vec_finish(&placed->uprobes);
}

void linking_drop(struct probes *probes, struct process *process)
{
    vec_each(placed, &process->attachment->links)
        close_link(probes, placed);
    vec_finish(&process->attachment->links);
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

/* Takes over `placed->uprobes`. */
static bool create_link_on(struct probes *probes, struct process *process, int file_fd,
                           struct placed_link *placed, struct error *error)
{
    const struct uprobe *first = placed->uprobes.items[0];
    struct link_site *sites = xcalloc(placed->uprobes.count, sizeof *sites);
    uint32_t serial = ++process->attachment->last_serial & PD_MASK(PD_SERIAL_BITS);
    for (size_t i = 0; i < placed->uprobes.count; i++) {
        const struct uprobe *uprobe = placed->uprobes.items[i];
        image_file_offset(uprobe->file->image, uprobe->address, &sites[i].file_offset);
        sites[i].semaphore_offset = uprobe->semaphore_offset;
        sites[i].cookie = maps_cookie(uprobe->id, process->exec_id, serial);
    }
    bool multi = probes->features.method == LINK_MULTI;
    struct link_request request = {
        .method = probes->features.method,
        .program_fd = probes->maps->hit_fd,
        .file_fd = file_fd,
        .pid = multi ? process->pid : process->anchor_tid,
        .on_return = first->on_return,
        .sites = sites,
        .site_count = placed->uprobes.count,
        .closer = probes->closer,
    };
    placed->link = link_create(&request, error);
    if (placed->link && multi && process->anchor_tid != process->pid)
        placed->anchor = create_anchor(request, process->anchor_tid);
    bool refusals = false;
    for (size_t i = 0; i < placed->uprobes.count; i++) {
        placed->uprobes.items[i]->refused |= sites[i].refused;
        refusals |= sites[i].refused;
    }
    free(sites);
    if (refusals)
        placement_review_refusals(probes);
    bool ok = placed->link != NULL;
    if (ok)
        vec_push(&process->attachment->links, *placed);
    else
        vec_finish(&placed->uprobes);
    *placed = (struct placed_link){0};
    return ok;
}

/* A process may run either copy of a file that overlayfs has copied up, so both are linked. */
static bool create_link(struct probes *probes, struct process *process, struct placed_link *placed,
                        struct error *error)
{
    struct image *image = placed->uprobes.items[0]->file->image;
    int lower_fd = lower_files_get(probes->lower_files, image, process->anchor_tid);
    struct placed_link lower = {0};
    for (size_t i = 0; lower_fd >= 0 && i < placed->uprobes.count; i++)
        vec_push(&lower.uprobes, placed->uprobes.items[i]);
    bool ok = create_link_on(probes, process, image_fd(image), placed, error) &&
              (!lower.uprobes.count || create_link_on(probes, process, lower_fd, &lower, error));
    vec_finish(&lower.uprobes);
    return ok;
}

/* Links the file's wanted uprobes of one kind that do not bear `stamp`. */
static bool link_missing(struct probes *probes, struct process *process,
                         const struct uprobe_file *file, bool on_return, uint64_t stamp,
                         struct error *error)
{
    struct placed_link placed = {0};
    struct progress progress = {0};
    vec_each(uprobe, &file->wanted) {
        if (!probes->target->started_ns)
            progress_report(&progress, "placing probes in process %d: %zu of %zu", process->pid,
                            (size_t)(uprobe - file->wanted.items), file->wanted.count);
        if ((*uprobe)->stamp == stamp || (*uprobe)->on_return != on_return || (*uprobe)->refused ||
            liveness_withholds(process, *uprobe))
            continue;
        vec_push(&placed.uprobes, *uprobe);
        if (placed.uprobes.count == MOST_UPROBES_A_LINK &&
            !create_link(probes, process, &placed, error))
            return false;
    }
    return !placed.uprobes.count || create_link(probes, process, &placed, error);
}

static bool all_wanted(const struct process *process, const struct placed_link *placed)
{
    vec_each(uprobe, &placed->uprobes)
        if (!(*uprobe)->users || liveness_withholds(process, *uprobe))
            return false;
    return true;
}

struct retired_link {
    struct placed_link placed;
    uint64_t unwanted_hits; /* lately, at the uprobes that are to go */
};

static int compare_retired(const void *a, const void *b)
{
    return COMPARE(((const struct retired_link *)b)->unwanted_hits,
                   ((const struct retired_link *)a)->unwanted_hits);
}

static struct retired_link retire(const struct placed_link *placed)
{
    struct retired_link retired = {*placed, 0};
    vec_each(uprobe, &placed->uprobes)
        retired.unwanted_hits +=
            (*uprobe)->users ? 0 : (*uprobe)->recent_hits + (*uprobe)->earlier_hits;
    return retired;
}

/* Links anew what is still wanted of a retired link, unless it bears `stamp`. */
static bool link_survivors(struct probes *probes, struct process *process,
                           const struct placed_link *retired, uint64_t stamp, struct error *error)
{
    struct placed_link placed = {0};
    vec_each(uprobe, &retired->uprobes) {
        if ((*uprobe)->users && !(*uprobe)->refused && (*uprobe)->stamp != stamp &&
            !liveness_withholds(process, *uprobe))
            vec_push(&placed.uprobes, *uprobe);
        (*uprobe)->stamp = stamp;
    }
    return !placed.uprobes.count || create_link(probes, process, &placed, error);
}

bool linking_update(struct probes *probes, struct process *process, bool renew, struct error *error)
{
    liveness_prepare(probes, process);
    constant_pages_map(probes, process);
    uint64_t stamp = ++probes->uprobes->last_stamp;
    VEC(struct retired_link) retired = {0};
    for (size_t i = process->attachment->links.count; i-- > 0;) {
        struct placed_link *placed = &process->attachment->links.items[i];
        for (size_t j = 0; !renew && j < placed->uprobes.count; j++)
            placed->uprobes.items[j]->stamp = stamp;
        if (renew || !all_wanted(process, placed)) {
            vec_push(&retired, retire(placed));
            vec_swap_remove(&process->attachment->links, i);
        }
    }
    /* Files that the process has not mapped are linked too: the kernel probes them as they load. */
    struct error cause = {0};
    bool ok = true;
    vec_each(file, &probes->uprobes->files)
        ok = ok && link_missing(probes, process, *file, true, stamp, &cause) &&
             link_missing(probes, process, *file, false, stamp, &cause);
    /* The hottest first. Each goes only after its successor has come, so that a uprobe which stays
     * wanted is never without a probe. */
    vec_sort(&retired, compare_retired);
    stamp = ++probes->uprobes->last_stamp;
    vec_each(link, &retired) {
        ok = ok && (renew || link_survivors(probes, process, &link->placed, stamp, &cause));
        close_link(probes, &link->placed);
    }
    vec_finish(&retired);
    if (ok)
        maps_set_ready(probes->maps, process->exec_id, true);
    if (ok || cause.code == ESRCH)
        return true;
    if (error)
        *error = cause;
    return error_prefix(error, "cannot probe process %d", process->pid);
}

static void switch_rows(struct probes *probes, bool on)
{
    vec_each(row, &probes->live_rows->all)
        if ((*row)->counting != on && ((*row)->placed && (*row)->phase == TURN_TIMING &&
                                       row_is_live(probes->live_rows, *row)) == on)
            row_set_counting(*row, on);
}

int64_t linking_review(struct probes *probes)
{
    bool news = liveness_take_news(probes);
    int64_t now_ns = clock_monotonic_ns();
    int64_t next_ns = INT64_MAX;
    vec_each(process, &probes->target->processes.all) {
        struct error error = {0};
        if (liveness_look(probes, *process, news, now_ns) &&
            !linking_update(probes, *process, false, &error))
            journal_note(&probes->target->journal, "%s", error.message);
        next_ns = MIN(next_ns, liveness_due_ns(*process));
    }
    if (liveness_take_change(probes)) {
        switch_rows(probes, false);
        probes->listener.on_rows_stopping(probes->listener.context);
        switch_rows(probes, true);
        probes->listener.on_rows_resumed(probes->listener.context);
    }
    return next_ns;
}

bool linking_apply(struct probes *probes, struct error *error)
{
    spans_follow_points(probes);
    live_rows_refresh(probes->live_rows);
    switch_rows(probes, false);
    /* This also takes calls that slipped in as their row stopped, before new exits can end them. */
    probes->listener.on_rows_stopping(probes->listener.context);
    uprobes_refresh(probes->uprobes);
    bool ok = true;
    vec_each(process, &probes->target->processes.all)
        ok &= linking_update(probes, *process, false, ok ? error : NULL);
    if (probes->target->started_ns == 0)
        probes->target->started_ns = clock_monotonic_ns();
    switch_rows(probes, true);
    vec_each(row, &probes->live_rows->all)
        (*row)->exits_were_in = row_has_exits(*row);
    return ok;
}

void linking_apply_or_note(struct probes *probes)
{
    struct error error = {0};
    if (!linking_apply(probes, &error))
        journal_note(&probes->target->journal, "%s", error.message);
}
