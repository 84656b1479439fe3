#include "collectors/recorded/open_scan.h"

#include "collectors/recorded/call_parts.h"

enum {
    SMALLEST_CALL_BYTES = offsetof(struct recorded_call, waiting),
    MOST_IN_LANE = RECORDING_LANE_BYTES / SMALLEST_CALL_BYTES + 1,
    MOST_SCANNED = 4 * RECORDING_TASKS,
};

static void add(struct scanned_calls *calls, struct scanned_call *found)
{
    if (!found->row || found->call.flags & RECORDED_UNCOUNTED || calls->count >= MOST_SCANNED)
        return;
    bool is_span = found->call.flags & RECORDED_SPAN;
    found->start_ns = source_time_ns(found->source, found->call.start_ns);
    found->key =
        hash_number(hash_number(found->source->exec_id, found->call.start_ns),
                    (is_span ? found->call.span.key : found->call.anchor) ^ found->row->index);
    if (is_span && !(found->call.flags & RECORDED_ROAMS))
        found->run_start_ns = found->start_ns;
    vec_push(calls, *found);
}

static void scan_tasks(struct source *source, struct scanned_calls *calls)
{
    struct recording *recording = source->recording;
    for (size_t word = 0; word < COUNT_OF(recording->tasks_taken); word++) {
        for (uint64_t taken = RECORDED_LOAD(recording->tasks_taken[word]); taken;
             taken &= taken - 1) {
            const struct recorded_call *task =
                &recording->tasks[word * 64 + __builtin_ctzll(taken)];
            uint64_t start_ns = RECORDED_LOAD(task->start_ns);
            struct scanned_call found = {.source = source};
            found.row = call_read(source, task, &found.call);
            __atomic_thread_fence(__ATOMIC_ACQUIRE);
            if (start_ns && start_ns == RECORDED_LOAD(task->start_ns))
                add(calls, &found);
        }
    }
}

static const struct recorded_call *call_at(const struct recorded_lane *lane, uint32_t offset)
{
    return (const void *)&lane->calls[offset / sizeof *lane->calls];
}

/* Sets the offsets and starts of its calls, the outermost first, and returns how many there are. */
static size_t outline_lane(const struct recorded_lane *lane, uint32_t *offsets, uint64_t *starts_ns)
{
    size_t count = 0;
    for (uint32_t offset = 0;
         offset < RECORDED_LOAD(lane->used_bytes) && offset < RECORDING_LANE_BYTES; count++) {
        offsets[count] = offset;
        starts_ns[count] = RECORDED_LOAD(call_at(lane, offset)->start_ns);
        uint16_t bytes = RECORDED_LOAD(call_at(lane, offset)->bytes);
        offset += MAX(bytes, SMALLEST_CALL_BYTES);
    }
    return count;
}

static void note_run(struct table *tasks, struct scanned_calls *calls,
                     const struct scanned_call *run)
{
    uintptr_t number = (uintptr_t)table_get(tasks, run->call.task_id);
    if (!number)
        return;
    calls->items[number - 1].run_start_ns = run->run_start_ns;
    calls->items[number - 1].call.tid = run->call.tid;
}

/* A call is whole if it, and all around it, are still in their places after it has been copied. */
static void scan_lane(struct source *source, const struct recorded_lane *lane, struct table *tasks,
                      struct scanned_calls *calls)
{
    uint32_t offsets[MOST_IN_LANE];
    uint64_t starts_ns[MOST_IN_LANE];
    size_t count = outline_lane(lane, offsets, starts_ns);
    for (size_t i = 0; i < count; i++) {
        struct scanned_call found = {source, .run_start_ns = source_time_ns(source, starts_ns[i])};
        found.row = call_read(source, call_at(lane, offsets[i]), &found.call);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (offsets[i] >= RECORDED_LOAD(lane->used_bytes) || found.call.start_ns != starts_ns[i] ||
            RECORDED_LOAD(call_at(lane, offsets[i])->start_ns) != starts_ns[i])
            return;
        found.call.flags &= ~RECORDED_WAITED;
        if (found.call.flags & RECORDED_RESUMED)
            note_run(tasks, calls, &found);
        else
            add(calls, &found);
    }
}

/* Calls go from lanes to tasks and never back, so the tasks are read first. */
void open_scan(struct source *source, struct scanned_calls *calls)
{
    struct recording *recording = source->recording;
    size_t first = calls->count;
    scan_tasks(source, calls);
    struct table tasks = {0};
    for (size_t i = first; i < calls->count; i++)
        table_put(&tasks, calls->items[i].call.task_id, (void *)(i + 1));
    for (uint32_t i = recorded_last(&recording->last_lane, RECORDING_LANES) + 1; i-- > 0;)
        if (RECORDED_LOAD(recording->lanes[i].state) == RECORDED_LANE_USED)
            scan_lane(source, &recording->lanes[i], &tasks, calls);
    table_finish(&tasks);
}
