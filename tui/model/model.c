#include "tui/model/model.h"

#include "snapshot/value.h"
#include "tui/draw/graph.h"

#include <stdio.h>

static void hold(const struct snapshot **slot, const struct snapshot *snapshot)
{
    if (snapshot)
        snapshot_retain(snapshot);
    if (*slot)
        snapshot_release(*slot);
    *slot = snapshot;
}

void model_init(struct model *model, bool from_file)
{
    *model = (struct model){.from_file = from_file, .totals = from_file, .version = 1};
}

void model_finish(struct model *model)
{
    const struct snapshot **slots[] = {
        &model->now,
        &model->baseline,
        &model->drilled_at,
        &model->comparison,
        &model->interval_start,
        &model->live.now,
        &model->live.interval_start,
        &model->live.last_tick,
    };
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        hold(slots[i], NULL);
    free(model->comparison_name);
    vec_finish(&model->rows);
    table_finish(&model->rows_by_id);
}

void model_touch(struct model *model)
{
    model->version++;
}

static void catch_up(struct model *model)
{
    hold(&model->now, model->live.now);
    hold(&model->interval_start, model->live.interval_start);
    model_touch(model);
}

void model_set_snapshot(struct model *model, const struct snapshot *snapshot, bool ends_interval)
{
    const struct snapshot *previous = model->live.now;
    if (model->drilling && previous && snapshot->functions.count > previous->functions.count) {
        hold(&model->drilled_at, snapshot);
        model->drilling = false;
    }
    if (model->resetting && !ends_interval)
        hold(&model->baseline, snapshot);
    model->resetting = false;
    if (snapshot->target.exited && !(previous && previous->target.exited)) {
        model->totals = true;
        model->paused = false;
    }
    if (ends_interval) {
        hold(&model->live.interval_start, model->live.last_tick);
        hold(&model->live.last_tick, snapshot);
    }
    hold(&model->live.now, snapshot);
    if (!model->paused)
        catch_up(model);
}

void model_set_comparison(struct model *model, const struct snapshot *old, const char *name)
{
    hold(&model->comparison, old);
    free(model->comparison_name);
    model->comparison_name = xstrdup(name ? name : "baseline");
    model_touch(model);
}

void model_toggle_pause(struct model *model)
{
    model->paused = !model->paused;
    catch_up(model);
}

void model_reset(struct model *model)
{
    hold(&model->baseline, model->live.now);
    hold(&model->drilled_at, NULL);
    model->resetting = true;
    model->paused = false;
    catch_up(model);
}

void model_expect_callees(struct model *model)
{
    model->drilling = true;
    if (model->paused)
        model_toggle_pause(model);
}

const struct snapshot *model_before(const struct model *model)
{
    const struct snapshot *start = model->interval_start, *baseline = model->baseline;
    if (model->from_file)
        return NULL;
    if (model->totals || !start || (baseline && baseline->elapsed_ns > start->elapsed_ns))
        return baseline;
    return start;
}

const struct history_period *model_saved_interval(const struct model *model)
{
    const struct history *history = model->now ? model->now->history : NULL;
    if (!model->from_file || model->totals || model->thread.pid || !history ||
        history->periods.count == 0)
        return NULL;
    return history->periods.items[history->periods.count - 1];
}

const char *model_totals_text(const struct model *model)
{
    return model->baseline ? "since reset" : "totals";
}

struct model_text model_stretch_text(const struct model *model)
{
    struct model_text text;
    const struct history_period *period = model_saved_interval(model);
    const struct snapshot *before = model_before(model);
    int64_t length_ns = period ? period->to_elapsed_ns - period->from_elapsed_ns : 0;
    if (!model->from_file && !model->totals && model->now)
        length_ns = model->now->elapsed_ns - (before ? before->elapsed_ns : 0);
    if (length_ns > 0)
        snprintf(text.text, sizeof(text.text), "last %s", graph_span_text(length_ns).text);
    else
        snprintf(text.text, sizeof(text.text), "%s", model_totals_text(model));
    return text;
}

bool model_shows_thread(const struct model *model, int pid, int tid)
{
    const struct thread_choice *choice = &model->thread;
    return !choice->pid || (choice->pid == pid && (!choice->tid || choice->tid == tid));
}

int64_t model_difference(int64_t now, int64_t before)
{
    return now < 0 ? UNKNOWN : MAX(now - MAX(before, 0), 0);
}

uint64_t thread_key(const struct thread *thread)
{
    uint64_t key = hash_number(hash_number(0, (uint64_t)thread->pid), (uint64_t)thread->tid);
    return hash_number(key, (uint64_t)thread->started_at_ns);
}
