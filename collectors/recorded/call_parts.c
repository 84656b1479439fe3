#include "collectors/recorded/call_parts.h"

#include "snapshot/why.h"

enum {
    DEEPEST_TASK_STACK = 32
};

struct agent_row *call_read(const struct source *source, const struct recorded_call *shared,
                            struct recorded_call *call)
{
    size_t plain_bytes = offsetof(struct recorded_call, values);
    memcpy(call, shared, plain_bytes);
    struct agent_row *row = source_row(source, call->row);
    if (row && row->live.hidden)
        return NULL;
    if (row && row->capture)
        memcpy(&call->values, &shared->values, row->capture->call_bytes - plain_bytes);
    return row;
}

struct fields call_fields(const struct sources *sources, const struct agent_row *row,
                          const struct recorded_call *call, bool is_open, struct arena *arena)
{
    return row->capture ? capture_fields(row->capture, &row->live, &sources->runtime->codec,
                                         &call->values, is_open, arena)
                        : (struct fields){0};
}

const struct frame *call_caller(const struct sources *sources, const struct source *source,
                                const struct agent_row *row, const struct recorded_call *call)
{
    const struct frame *frames[RECORDING_CALLERS];
    source_name_callers(sources, source, call->callers, frames);
    return sources_caller(sources, row, frames);
}

/* NULL unless it is still open. */
static const struct agent_row *read_task(const struct source *source, uint32_t id,
                                         struct recorded_call *task)
{
    struct recording *recording = source->recording;
    const uint64_t *bucket = recording->task_buckets[id % COUNT_OF(recording->task_buckets)];
    for (size_t way = 0; id && way < RECORDING_TASK_WAYS; way++) {
        uint64_t entry = RECORDED_LOAD(bucket[way]);
        if (entry >> 32 != id)
            continue;
        const struct agent_row *row =
            call_read(source, &recording->tasks[entry % RECORDING_TASKS], task);
        return task->task_id == id && task->flags & RECORDED_WAITED ? row : NULL;
    }
    return NULL;
}

struct stack call_task_stack(const struct sources *sources, const struct source *source,
                             const struct recorded_call *call, struct arena *arena)
{
    const struct frame *frames[DEEPEST_TASK_STACK + 1];
    size_t count = 0;
    struct recorded_call task = *call;
    const struct frame *caller = NULL;
    for (const struct agent_row *row = source_row(source, call->row);
         row && count < DEEPEST_TASK_STACK; row = read_task(source, task.waiting.parent, &task)) {
        frames[count++] = row_frame(arena, &row->live);
        caller = call_caller(sources, source, row, &task);
    }
    if (caller)
        frames[count++] = caller;
    return (struct stack){arena_copy(arena, frames, count, sizeof(const struct frame *)), count};
}

struct explained_call call_to_explain(const struct sources *sources, const struct source *source,
                                      const struct agent_row *row, const struct recorded_call *call,
                                      pid_t tid, int64_t start_ns, int64_t end_ns)
{
    const struct frame *callers[RECORDING_CALLERS] = {0};
    if (call && !row->is_task)
        source_name_callers(sources, source, call->callers, callers);
    return (struct explained_call){.row = &row->live,
                                   .caller = callers[0],
                                   .pid = source->pid,
                                   .tid = tid,
                                   .exec_id = source->exec_id,
                                   .start_ns = start_ns,
                                   .end_ns = end_ns};
}

static int compare_parts(const void *a, const void *b)
{
    return COMPARE(((const struct why_part *)b)->ns, ((const struct why_part *)a)->ns);
}

/* The probed task that has taken longest inside it, if that was most of the wait. */
static const char *awaited_of(const struct source *source, const struct recorded_call *call,
                              int64_t awaited_ns)
{
    const char *name = NULL;
    int64_t longest_ns = awaited_ns / 2;
    for (size_t i = 0; i < MIN(call->inner_count, RECORDING_INNER); i++) {
        const struct agent_row *row = source_row(source, call->inner[i].row);
        if (row && row->is_task && recorded_amount(call->inner[i].total_ns) > longest_ns) {
            name = row->live.name;
            longest_ns = recorded_amount(call->inner[i].total_ns);
        }
    }
    return name;
}

struct why call_add_awaiting(const struct source *source, const struct recorded_call *call,
                             struct why why, int64_t after_ns, int64_t awaited_ns,
                             struct arena *arena)
{
    struct why_part *parts = arena_new(arena, struct why_part, why.count + 1);
    for (size_t i = 0; i < why.count; i++) {
        parts[i] = why.items[i];
        struct stretch *stretches = arena_copy_vec(arena, &parts[i].stretches);
        for (size_t k = 0; k < parts[i].stretches.count; k++)
            stretches[k].after_ns += after_ns;
        parts[i].stretches.items = stretches;
    }
    const struct frame *frame = row_frame(arena, &source_row(source, call->row)->live);
    if (awaited_ns > 0)
        parts[why.count++] =
            (struct why_part){WHY_BLOCKED,
                              awaited_ns,
                              {arena_copy(arena, &frame, 1, sizeof(const struct frame *)), 1},
                              .reason = REASON_AWAIT,
                              .object = awaited_of(source, call, awaited_ns)};
    qsort(parts, why.count, sizeof *parts, compare_parts);
    return (struct why){parts, why.count};
}
