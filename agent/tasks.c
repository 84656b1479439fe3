#include "agent/tasks.h"

#include "agent/slots.h"
#include "agent/spans.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    TASK_BYTES = offsetof(struct recorded_call, values), /* without fields */
    MOST_ADOPTED = 64,
};

static struct recorded_early_end *early_end_of(struct recording *recording, uint32_t id)
{
    return &recording->early_ends[id % COUNT_OF(recording->early_ends)];
}

struct recorded_call *tasks_find(struct recording *recording, uint32_t id)
{
    return slot_find(recording, id, 0);
}

static void count(struct recording *recording, struct recorded_call *task,
                  const struct task_end *end, const struct thread_place *place)
{
    struct recorded_call call = {.start_ns = task->start_ns};
    call_copy(&call, task);
    slot_release(recording, task);
    const struct recorded_capture *capture = capture_of(recording, call.row);
    if (capture && !(end->flags & RECORDED_FAILED))
        values_keep_result(capture, end->result, &call.values);
    call.duration_ns = end->end_ns > call.start_ns ? end->end_ns - call.start_ns : 1;
    call.flags |= end->flags;
    call.failure = end->failure;
    /* Its first run has been charged to its parent already, as any call is. */
    struct recorded_call *parent = tasks_find(recording, call.waiting.parent);
    if (parent && !(call.flags & RECORDED_UNCOUNTED) &&
        call.duration_ns > call.waiting.first_run_ns) {
        uint64_t later_ns = call.duration_ns - call.waiting.first_run_ns;
        RECORDED_ADD(parent->child_ns, later_ns);
        inner_add(parent, (struct recorded_inner){call.row, 0, later_ns});
    }
    tally_call(recording, &call, place);
    if (!(call.flags & (RECORDED_FAILED | RECORDED_REJECTED)))
        spans_reach(recording, &call, true, end->end_ns, place);
}

static struct value_source result_of(const struct recorded_capture *capture,
                                     const struct recorded_values *values)
{
    for (size_t i = 0; capture && i < RECORDING_FIELDS; i++) {
        if (capture->fields[i].flags & RECORDED_RESULT) {
            struct value_source result = values_get(capture, i, values);
            result.text_bytes += values->cut >> i & 1;
            return result;
        }
    }
    return (struct value_source){0};
}

/* Tells the tasks that a run has begun whose they are. */
static void adopt(struct recording *recording, const struct recorded_call *run)
{
    struct recorded_call *child = tasks_find(recording, run->last_begun);
    for (int i = 0; child && i < MOST_ADOPTED; i++) {
        child->waiting.parent = run->task_id;
        child = tasks_find(recording, child->waiting.sibling);
    }
}

static void add_time(struct recorded_waiting *waiting, const struct recorded_call *run)
{
    waiting->running_ns += run->duration_ns;
    if (run->duration_ns <= waiting->longest_run_ns)
        return;
    waiting->longest_run_start_ns = run->start_ns;
    waiting->longest_run_ns = run->duration_ns;
    waiting->longest_run_tid = run->tid;
}

void tasks_add_run(struct recording *recording, const struct recorded_call *run)
{
    /* A task can resume on another thread before its first has filed it. */
    adopt(recording, run);
    struct recorded_call *task = tasks_find(recording, run->task_id);
    if (!task)
        return;
    task->tid = run->tid;
    add_time(&task->waiting, run);
    children_hand_on(run, task);
}

void tasks_file(struct recording *recording, const struct recorded_call *first_run,
                uint32_t sibling, const struct thread_place *place)
{
    const struct recorded_call *call = first_run;
    uint32_t id = call->task_id;
    struct recorded_call *task = id ? slot_allocate(recording) : NULL;
    if (task) {
        call_copy(task, call);
        task->flags |= RECORDED_WAITED;
        task->bytes = call->bytes > TASK_BYTES ? call->bytes : TASK_BYTES;
        task->waiting =
            (struct recorded_waiting){.first_run_ns = call->duration_ns, .sibling = sibling};
        add_time(&task->waiting, call);
        adopt(recording, call);
    }
    if (!task || !slot_publish(recording, task, call->start_ns)) {
        RECORDED_ADD(recording->lost[RECORDING_LOST_TASKS], 1);
        tally_untimed(recording, call);
        return;
    }
    const struct recorded_early_end *early = early_end_of(recording, id);
    if (__atomic_load_n(&early->task_id, __ATOMIC_SEQ_CST) == id &&
        early->end_ns >= call->start_ns && slot_take(recording, id, 0))
        count(recording, task,
              &(struct task_end){early->end_ns, early->flags, early->failure,
                                 result_of(capture_of(recording, call->row), &early->values)},
              place);
}

void tasks_end(struct recording *recording, uint32_t id, uint32_t row, const struct task_end *end,
               const struct thread_place *place)
{
    struct recorded_call *task = slot_take(recording, id, 0);
    if (!task) {
        struct recorded_early_end *early = early_end_of(recording, id);
        const struct recorded_capture *capture = capture_of(recording, row);
        early->end_ns = end->end_ns;
        early->flags = end->flags;
        early->failure = end->failure;
        early->values.read = early->values.cut = 0;
        if (capture)
            values_keep_result(capture, end->result, &early->values);
        __atomic_store_n(&early->task_id, id, __ATOMIC_SEQ_CST);
        task = slot_take(recording, id, 0);
    }
    if (task)
        count(recording, task, end, place);
}

static bool is_of_row(const struct recorded_call *slot, uint32_t row)
{
    return slot->row == row;
}

void tasks_drop(struct recording *recording, uint32_t row)
{
    struct recorded_call *task = NULL;
    for (uint32_t index = 0; (task = slot_take_next(recording, &index, is_of_row, row));) {
        tally_untimed(recording, task);
        slot_release(recording, task);
    }
}
