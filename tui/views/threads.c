/* Each process and thread, with what it did in the probed functions. */
#include "base/clock.h"
#include "tui/views/views.h"
#include "tui/widgets/row_charts.h"

#include <stdio.h>

enum {
    NAME,
    ID,
    CALLS,
    RATE,
    AVG,
    PEAK,
    BUSY,
    OPEN,
    BUSIEST,
    LIFE,
};

static const struct column columns[] = {
    [NAME] = {"THREAD", 17, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "name"},
    [ID] = {"ID", 7, 1, 0, 8, "thread or process id"},
    [CALLS] = {"CALLS", 5, 0, 0, 7, "probed calls since attach or reset"},
    [RATE] = {"RATE/s", 6, 2, 0, 8, "probed calls a second"},
    [AVG] = {"AVG", 6, 3, 0, 8, "average time of a call"},
    [PEAK] = {"PEAK", 6, 5, 0, 8, "longest call since attach"},
    [BUSY] = {"BUSY", 6, 4, 0, 8, "share of its time inside probed functions"},
    [OPEN] = {"OPEN", 6, 7, 0, 8, "age of its oldest open call"},
    [BUSIEST] = {"MOSTLY IN", 14, 8, COLUMN_TEXT, 48, "the function with the most self time"},
    [LIFE] = {"LIFE", 15, 6, COLUMN_TEXT, 36, "when it started or ended"},
    {0},
};

struct entry {
    const char *name, *life;
    int pid, tid; /* a process has no tid */
    int64_t total_calls, completed, total_ns, peak_ns, oldest_open_ns;
    struct estimate rate, busy;
    struct weighted_mean mean; /* for when some of its rows are sampled */
    enum accuracy count_accuracy;
    bool calls_at_least, peak_at_least, open_at_least, stuck, ended;
    const struct row *busiest;
    int64_t busiest_ns;
    struct lines threads; /* of a process, while the lines are being built */
};

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct entry *entry = line->item;
    switch (column) {
    case NAME:
        return datum_name(entry->name, entry->ended ? "ended" : NULL);
    case ID:
        return datum_whole(DATUM_NUMBER,
                           entry->pid ? (entry->tid ? entry->tid : entry->pid) : UNKNOWN);
    case CALLS:
        return datum_within(
            datum_at_least(datum_whole(DATUM_COUNT, entry->total_calls), entry->calls_at_least),
            entry->count_accuracy);
    case RATE:
        return datum_within(datum_estimate(DATUM_RATE, entry->rate), entry->count_accuracy);
    case AVG:
        if (entry->rate.sampled)
            return datum_marked(datum_whole(DATUM_DURATION, weighted_mean_ns(&entry->mean)), "~");
        return datum_whole(DATUM_DURATION, entry->completed > 0 && entry->total_ns >= 0
                                               ? entry->total_ns / entry->completed
                                               : UNKNOWN);
    case PEAK:
        return datum_at_least(datum_whole(DATUM_DURATION, entry->peak_ns), entry->peak_at_least);
    case BUSY:
        return datum_estimate(DATUM_PERCENT, entry->busy);
    case OPEN:
        return entry->oldest_open_ns > 0
                   ? datum_at_least(datum_whole(DATUM_DURATION, entry->oldest_open_ns),
                                    entry->open_at_least)
                   : (struct datum){0};
    case BUSIEST:
        return entry->busiest ? datum_name(entry->busiest->name, NULL) : (struct datum){0};
    default:
        return datum_text(entry->life, INK_MUTED);
    }
}

/* The rows of every thread of an earlier snapshot, by thread and row. */
static void index_rows(struct table *index, const struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    vec_each(thread, &snapshot->threads)
        vec_each(part, &thread->rows)
            table_put(index, hash_number(thread_key(thread), part->row_id), (void *)part);
}

struct indexes {
    struct table before, baseline, open_calls;
    struct table found_calls; /* the longest, by thread id */
    struct table enclosed;    /* the rows that are called inside one that is not sampled */
};

static void index_sampling(struct indexes *indexes, const struct snapshot *now)
{
    vec_each(row, &now->functions) {
        vec_each(call, &row->slowest) {
            const struct slow_call *longest =
                table_get(&indexes->found_calls, (uint64_t)(*call)->tid);
            if ((*call)->at_least && (!longest || (*call)->duration_ns > longest->duration_ns))
                table_put(&indexes->found_calls, (uint64_t)(*call)->tid, (void *)*call);
        }
    }
    vec_each(node, &now->tree) {
        const struct row *caller =
            node->parent < 0 ? NULL : snapshot_row(now, now->tree.items[node->parent].row_id);
        if (caller && !row_is_sampled(caller))
            table_put(&indexes->enclosed, node->row_id, (void *)caller);
    }
}

static struct figures part_figures(const struct thread_row *part)
{
    return (struct figures){.calls = part->calls,
                            .completed = part->completed,
                            .total_ns = part->total_ns,
                            .self_ns = part->self_ns,
                            .min_ns = UNKNOWN,
                            .max_ns = part->max_ns};
}

static void add_part(const struct view *view, const struct indexes *indexes, uint64_t key,
                     const struct thread_row *part, struct entry *entry)
{
    const struct row_stats *any = model_row(view->model, part->row_id);
    const struct row *row = snapshot_row(view->model->now, part->row_id);
    if (!row || (any && any->is_span))
        return;
    const struct thread_row *old = table_get(&indexes->before, key);
    const struct thread_row *base = table_get(&indexes->baseline, key);
    struct figures now = part_figures(part), before = part_figures(old ? old : part);
    /* With nested probes only self times add up to the thread's time. */
    now.total_ns = now.self_ns;
    before.total_ns = before.self_ns;
    struct summary own = model_summarize_part(view->model, row, &now, old ? &before : NULL);

    entry->total_calls =
        count_add(entry->total_calls, model_difference(part->calls, base ? base->calls : 0));
    entry->completed = count_add(entry->completed, own.completed);
    int64_t total_ns = model_difference(part->total_ns, old ? old->total_ns : 0);
    entry->total_ns = count_add(entry->total_ns, total_ns);
    if (own.completed > 0 && total_ns >= 0)
        weighted_mean_add(&entry->mean, total_ns / own.completed, own.rate);
    entry->peak_ns = MAX(entry->peak_ns, part->completed > 0 ? part->max_ns : UNKNOWN);
    entry->count_accuracy = accuracy_worst(entry->count_accuracy, row->count_accuracy);
    entry->calls_at_least |= model_missed_calls(view->model, row);
    entry->rate = estimate_add(entry->rate, own.rate);
    const struct snapshot *start = model_before(view->model);
    double stretch_ns =
        (double)MAX(view->model->now->elapsed_ns - (start ? start->elapsed_ns : 0), 1);
    /* Its unseen calls are in its caller's self time already. */
    if (own.sampled && own.total_ns >= 0 && table_get(&indexes->enclosed, row->id))
        entry->busy =
            estimate_add(entry->busy, estimate_between((double)own.total_ns / stretch_ns,
                                                       (double)own.total_ns / stretch_ns));
    else
        entry->busy = estimate_add(entry->busy, own.busy);
    int64_t own_ns =
        own.sampled ? (int64_t)MIN(estimate_shown(own.busy) * stretch_ns, 9e18) : own.total_ns;
    if (own_ns > entry->busiest_ns) {
        entry->busiest = row;
        entry->busiest_ns = own_ns;
    }
}

static const char *life_text(struct arena *arena, const struct thread *thread)
{
    struct clock_text start = clock_format_time_of_day(MAX(thread->started_at_ns, 0), 0);
    struct clock_text end = clock_format_time_of_day(MAX(thread->ended_at_ns, 0), 0);
    if (thread->ended_at_ns < 0)
        return thread->started_at_ns < 0 ? NULL : arena_printf(arena, "began %s", start.text);
    if (thread->started_at_ns < 0)
        return arena_printf(arena, "ended %s", end.text);
    return arena_printf(arena, "ended %s, began %s", end.text, start.text);
}

static struct line thread_line(struct view *view, const struct indexes *indexes,
                               const struct thread *thread)
{
    struct entry *entry = arena_new(view->arena, struct entry, 1);
    *entry = (struct entry){
        .name = thread->pid ? thread->name : "(earlier threads)",
        .life = thread->pid ? life_text(view->arena, thread) : NULL,
        .pid = thread->pid,
        .tid = thread->tid,
        .peak_ns = UNKNOWN,
        .ended = thread->ended_at_ns >= 0,
    };
    vec_each(part, &thread->rows)
        add_part(view, indexes, hash_number(thread_key(thread), part->row_id), part, entry);
    /* This sum grows as threads are folded into it, not as calls are made. */
    if (!thread->pid && model_before(view->model))
        entry->rate = entry->busy = estimate_exact(UNKNOWN);
    const struct slow_call *found = table_get(&indexes->found_calls, (uint64_t)thread->tid);
    if (found && found->duration_ns > entry->peak_ns) {
        entry->peak_ns = found->duration_ns;
        entry->peak_at_least = true;
    }
    const struct open_call *call = table_get(&indexes->open_calls, (uint64_t)thread->tid);
    if (call && !entry->ended) {
        entry->oldest_open_ns = call->age_ns;
        entry->open_at_least = call->at_least || call->before_attach;
        entry->stuck = call->stuck;
    }
    return (struct line){
        .key = thread_key(thread),
        .depth = 1,
        .style = entry->stuck   ? STYLE_ALARM
                 : entry->ended ? INK_MUTED
                                : 0,
        .flag = entry->stuck   ? "!"
                : entry->ended ? view->scene->glyphs->removed
                               : NULL,
        .weight = entry->ended ? -1 : entry->total_calls,
        .item = entry,
    };
}

static void add_to_process(struct entry *process, struct line line)
{
    const struct entry *thread = line.item;
    process->total_calls = count_add(process->total_calls, thread->total_calls);
    process->completed = count_add(process->completed, thread->completed);
    process->total_ns = count_add(process->total_ns, thread->total_ns);
    process->count_accuracy = accuracy_worst(process->count_accuracy, thread->count_accuracy);
    process->calls_at_least |= thread->calls_at_least;
    if (thread->peak_ns > process->peak_ns)
        process->peak_at_least = thread->peak_at_least;
    if (thread->oldest_open_ns > process->oldest_open_ns)
        process->open_at_least = thread->open_at_least;
    process->peak_ns = MAX(process->peak_ns, thread->peak_ns);
    process->oldest_open_ns = MAX(process->oldest_open_ns, thread->oldest_open_ns);
    process->mean.sum_ns += thread->mean.sum_ns;
    process->mean.weight += thread->mean.weight;
    process->rate = estimate_add(process->rate, thread->rate);
    process->busy = estimate_add(process->busy, thread->busy);
    process->ended &= thread->ended;
    if (thread->busiest_ns > process->busiest_ns) {
        process->busiest = thread->busiest;
        process->busiest_ns = thread->busiest_ns;
    }
    vec_push(&process->threads, line);
}

static void gather(struct view *view, struct lines *processes, struct table *by_pid)
{
    const struct snapshot *now = view->model->now;
    struct indexes indexes = {0};
    index_rows(&indexes.before, model_before(view->model));
    index_rows(&indexes.baseline, view->model->baseline);
    index_sampling(&indexes, now);
    vec_each(call, &now->open_calls) {
        const struct open_call *older = table_get(&indexes.open_calls, (uint64_t)call->tid);
        if (!older || (call->stuck && !older->stuck))
            table_put(&indexes.open_calls, (uint64_t)call->tid, (void *)call);
    }
    vec_each(thread, &now->threads) {
        char ids[32];
        snprintf(ids, sizeof(ids), "%d %d", thread->pid, thread->tid);
        if (!VIEW_ADMITS(view, thread->name, thread->process, ids))
            continue;
        struct entry *process = table_get(by_pid, (uint64_t)thread->pid);
        if (!process) {
            process = arena_new(view->arena, struct entry, 1);
            *process = (struct entry){.name = thread->pid ? thread->process : "(earlier threads)",
                                      .pid = thread->pid,
                                      .peak_ns = UNKNOWN,
                                      .ended = true};
            table_put(by_pid, (uint64_t)thread->pid, process);
            vec_push(processes, (struct line){.key = (uint64_t)thread->pid, .item = process});
        }
        add_to_process(process, thread_line(view, &indexes, thread));
    }
    table_finish(&indexes.before);
    table_finish(&indexes.baseline);
    table_finish(&indexes.open_calls);
    table_finish(&indexes.found_calls);
    table_finish(&indexes.enclosed);
}

static void build(struct view *view)
{
    if (!view->model->now)
        return;
    struct lines processes = {0};
    struct table by_pid = {0};
    gather(view, &processes, &by_pid);
    vec_each(line, &processes) {
        const struct entry *process = line->item;
        line->weight = process->ended ? -1 : process->total_calls;
    }
    listing_sort(&view->listing, &processes);
    view->listing.hidden = 1U << LIFE;
    vec_each(line, &processes) {
        struct entry *process = table_get(&by_pid, line->key);
        listing_sort(&view->listing, &process->threads);
        /* A process with one thread needs no line of its own. */
        bool single = process->threads.count == 1;
        line->fold = listing_fold(&view->listing, line->key, FOLD_OPEN);
        line->style = process->ended ? INK_MUTED : STYLE_HEADING;
        if (!single)
            vec_push(&view->listing.lines, *line);
        vec_each(thread, &process->threads) {
            thread->depth = !single;
            if (((const struct entry *)thread->item)->life)
                view->listing.hidden = 0;
            if (single || line->fold == FOLD_OPEN)
                vec_push(&view->listing.lines, *thread);
        }
        vec_finish(&process->threads);
    }
    vec_finish(&processes);
    table_finish(&by_pid);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct model *model = view->model;
    struct panel panel = view_draw_listing(view, canvas, area, "Threads");
    panel_label(&panel.title, INK_ACCENT, "%s",
                model->from_file ? model_totals_text(model) : model_stretch_text(model).text);
    if (model_before(model))
        panel_label(&panel.title, INK_MUTED, "PEAK since attach");
    bool has_found_calls = false;
    vec_each(stats, &model->rows)
        has_found_calls |= stats->summary.found_calls > 0;
    if (has_found_calls)
        panel_label(&panel.status, INK_WARNING, "BUSY is without the found calls");
    if (view->listing.lines.count > 0)
        panel_label(&panel.status, INK_MUTED, "Enter shows only this one's calls");
    view_explain_empty(view, canvas, panel.inside, "No thread has been seen yet",
                       "A thread shows here once it has called a probed function.");
}

static bool act(struct view *view, struct request request)
{
    const struct line *line = listing_selected(&view->listing);
    if (request.action != ACTION_OPEN || !line)
        return false;
    const struct entry *entry = line->item;
    struct model *model = &view->scene->model;
    listing_select(&view->listing, view->listing.cursor);
    model->thread = (struct thread_choice){.pid = entry->pid, .tid = entry->tid};
    snprintf(model->thread.name, sizeof(model->thread.name), "%s", entry->name);
    model_touch(model);
    view_show(view->scene, VIEW_FUNCTIONS);
    return true;
}

const struct view_type threads_view = {
    .title = "Threads",
    .none_in_file = "This file has no figures by thread",
    .columns = columns,
    .sort = BUSY,
    .cell = cell,
    .build = build,
    .draw = draw,
    .act = act,
};
