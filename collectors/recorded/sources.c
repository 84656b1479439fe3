#include "collectors/recorded/sources.h"

#include "base/clock.h"
#include "collectors/proc/task.h"
#include "collectors/target/processes.h"

#define TIDS_REREAD_NS (20 * NS_PER_MS)

struct agent_row *source_row(const struct source *source, uint32_t index)
{
    return table_get(&source->rows, index);
}

const struct process *source_process(const struct sources *sources, const struct source *source)
{
    const struct process *process = processes_get(sources->target, source->pid);
    return process && process->exec_id == source->exec_id ? process : NULL;
}

pid_t source_tid(struct source *source, uint32_t own_tid)
{
    if (!source->has_own_ids)
        return (pid_t)MIN(own_tid, INT32_MAX);
    if (!table_get(&source->tids, own_tid) &&
        clock_monotonic_ns() - source->tids_read_ns > TIDS_REREAD_NS) {
        struct task_ids tids = {0};
        task_list(source->pid, &tids);
        vec_each(tid, &tids)
            table_put(&source->tids, (uint64_t)task_inner_id(source->pid, *tid),
                      (void *)(intptr_t)*tid);
        vec_finish(&tids);
        source->tids_read_ns = clock_monotonic_ns();
    }
    return (pid_t)(intptr_t)table_get(&source->tids, own_tid);
}

int64_t recorded_amount(uint64_t amount)
{
    return (int64_t)MIN(amount, UINT64_C(1) << 60);
}

int64_t source_time_ns(const struct source *source, uint64_t own_ns)
{
    return MAX(recorded_amount(own_ns) + source->clock_offset_ns, 0);
}

uint32_t recorded_last(const uint32_t *last, uint32_t capacity)
{
    uint32_t seen = RECORDED_LOAD(*last);
    return MIN(seen, capacity - 1);
}

void source_name_callers(const struct sources *sources, const struct source *source,
                         const uint64_t addresses[RECORDING_CALLERS],
                         const struct frame *frames[RECORDING_CALLERS])
{
    const struct space *space = processes_space(sources->target, source->pid);
    for (size_t i = 0; i < RECORDING_CALLERS; i++)
        frames[i] = space && addresses[i]
                        ? unwinder_describe(sources->target->unwinder, space, addresses[i], true)
                        : NULL;
}

const struct frame *sources_caller(const struct sources *sources, const struct agent_row *row,
                                   const struct frame *const frames[RECORDING_CALLERS])
{
    bool has_passed_itself = false;
    for (size_t i = 0; i < RECORDING_CALLERS && frames[i]; i++) {
        const struct frame *frame =
            generated_frame_again(unwinder_generated(sources->target->unwinder), frames[i]);
        if (!row->is_task)
            return frame;
        if (!frame->function)
            break;
        /* The function that was called only sets its task up. */
        if (!has_passed_itself && strcmp(frame->function, row->live.frame_name) == 0)
            has_passed_itself = true;
        else if (!sources->runtime->starts_tasks(frame->function))
            return frame;
    }
    return NULL;
}
