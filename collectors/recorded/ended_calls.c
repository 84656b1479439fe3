#include "collectors/recorded/ended_calls.h"

#include "collectors/calls/record_decode.h"
#include "collectors/recorded/call_parts.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"
#include "snapshot/figures.h"

struct letter {
    uint32_t index;
    int64_t duration_ns;
};

/* The frames from the call's own on. Those inside it are of the way to the agent. */
static struct stack stack_of(const struct sources *sources, const struct source *source,
                             const struct agent_row *row, const struct recorded_call *call,
                             uint32_t index, struct arena *arena)
{
    const struct space *space = processes_space(sources->target, source->pid);
    if (!space || index >= RECORDING_STACKS)
        return (struct stack){0};
    struct recorded_stack stack = source->recording->stacks[index];
    struct stack_copy copy = {.bytes = stack.bytes, .size = MIN(stack.size, sizeof stack.bytes)};
    copy.registers[MACHINE_PC] = stack.pc;
    copy.registers[MACHINE_STACK_POINTER] = stack.stack_pointer;
    copy.registers[MACHINE_FRAME_POINTER] = stack.frame_pointer;
    struct raw_frame frames[UNWIND_MAX_FRAMES];
    size_t count =
        copy.size ? unwind(sources->target->unwinder, space, &copy, frames, COUNT_OF(frames), NULL)
                  : 0;
    size_t first = 0;
    while (first < count && frames[first].frame < call->anchor)
        first++;
    if (first == count)
        return (struct stack){0};
    struct stack named =
        stack_of_frames(sources->live_rows, arena, space, frames + first, count - first);
    if (row->live.kind == ROW_FUNCTION)
        ((const struct frame **)named.items)[0] = row_frame(arena, &row->live);
    return named;
}

static int compare_inner(const void *a, const void *b)
{
    return COMPARE(((const struct inner_call *)b)->total_ns,
                   ((const struct inner_call *)a)->total_ns);
}

static void read_inner(const struct source *source, const struct recorded_call *call,
                       struct arena *arena, struct slow_call *slow)
{
    struct inner_call *inner = arena_new(arena, struct inner_call, RECORDING_INNER);
    slow->inner.items = inner;
    for (size_t i = 0; i < MIN(call->inner_count, RECORDING_INNER); i++) {
        const struct agent_row *row = source_row(source, call->inner[i].row);
        if (row)
            inner[slow->inner.count++] = (struct inner_call){
                row->live.name, call->inner[i].calls, recorded_amount(call->inner[i].total_ns)};
    }
    qsort(inner, slow->inner.count, sizeof *inner, compare_inner);
}

/* Of a task's runs, only the longest is explained. */
static struct why explain(struct sources *sources, struct source *source,
                          const struct agent_row *row, const struct recorded_call *call,
                          struct arena *arena)
{
    if (call->flags & RECORDED_ROAMS)
        return (struct why){0};
    bool has_waited = call->flags & RECORDED_WAITED;
    const struct recorded_waiting *waiting = &call->waiting;
    int64_t call_ns = recorded_amount(call->duration_ns);
    int64_t start_ns =
        source_time_ns(source, has_waited ? waiting->longest_run_start_ns : call->start_ns);
    int64_t run_ns = has_waited ? MIN(recorded_amount(waiting->longest_run_ns), call_ns) : call_ns;
    pid_t tid = source_tid(source, has_waited ? waiting->longest_run_tid : call->tid);
    const struct explained_call run =
        call_to_explain(sources, source, row, call, tid, start_ns, start_ns + run_ns);
    struct why why = explain_ended(sources->explainer, &run, arena);
    if (!has_waited)
        return why;
    return call_add_awaiting(
        source, call, why, count_since(start_ns, source_time_ns(source, call->start_ns)),
        count_since(call_ns, MAX(recorded_amount(waiting->running_ns), run_ns)), arena);
}

static void keep_slow(struct sources *sources, struct source *source, uint32_t index)
{
    struct recorded_call call;
    struct agent_row *row = call_read(source, &source->recording->slow_calls[index], &call);
    int64_t duration_ns = recorded_amount(call.duration_ns);
    struct agent_row *latest = row ? table_get(&sources->latest, row->live.id) : NULL;
    if (latest && !latest->slowest)
        latest->slowest = kept_calls_create(false);
    if (!latest || !kept_calls_take(latest->slowest, duration_ns))
        return;
    struct target *target = sources->target;
    struct arena *arena = arena_create();
    int64_t start_ns = source_time_ns(source, call.start_ns);
    pid_t tid = source_tid(source, call.tid);
    struct slow_call *slow = arena_new(arena, struct slow_call, 1);
    *slow = (struct slow_call){
        .duration_ns = duration_ns,
        .started_at_ns = start_ns + target->wall_offset_ns,
        .pid = source->pid,
        .tid = tid,
        .thread = arena_strdup(arena, threads_name(target, tid)),
        .fields = call_fields(sources, row, &call, false, arena),
        .stack = call.flags & RECORDED_WAITED ? call_task_stack(sources, source, &call, arena)
                                              : stack_of(sources, source, row, &call, index, arena),
        .time = TIME_USE_UNKNOWN,
        .stopped_ns = stops_between(target->stops, source->pid, start_ns, start_ns + duration_ns),
        .why = explain(sources, source, row, &call, arena),
    };
    if (!slow->stack.count)
        SHARED_ADD(target->maps->control->lost[PD_LOST_STACKS], 1);
    read_inner(source, &call, arena, slow);
    kept_calls_keep(latest->slowest, arena, slow, duration_ns);
}

static int compare_letters(const void *a, const void *b)
{
    return COMPARE(((const struct letter *)b)->duration_ns,
                   ((const struct letter *)a)->duration_ns);
}

/* The longest first, so that those that make no list are not unwound. */
static bool take_slow(struct sources *sources, struct source *source)
{
    struct recording *recording = source->recording;
    struct letter letters[RECORDING_SLOW_CALLS];
    size_t count = 0;
    for (uint32_t i = 0; i < RECORDING_SLOW_CALLS; i++)
        if (RECORDED_LOAD(recording->slow_states[i]) == RECORDED_MAIL_READY)
            letters[count++] =
                (struct letter){i, recorded_amount(recording->slow_calls[i].duration_ns)};
    qsort(letters, count, sizeof *letters, compare_letters);
    for (size_t i = 0; i < count; i++) {
        keep_slow(sources, source, letters[i].index);
        RECORDED_STORE(recording->slow_states[letters[i].index], RECORDED_MAIL_FREE);
    }
    return count > 0;
}

static void write_to_log(struct sources *sources, struct source *source,
                         const struct recorded_call *shared, struct arena *scratch)
{
    struct recorded_call call;
    const struct agent_row *row = call_read(source, shared, &call);
    if (!row || !monitor_is_logging(sources->monitor))
        return;
    pid_t tid = source_tid(source, call.tid);
    struct log_row line = {
        .kind = LOG_CALL,
        .at_ns = source_time_ns(source, call.start_ns) + sources->target->wall_offset_ns,
        .pid = source->pid,
        .tid = tid,
        .thread = threads_name(sources->target, tid),
        .category = row->live.rule.category,
        .name = row->live.name,
        .caller = call_caller(sources, source, row, &call),
        .step_ns = recorded_amount(call.duration_ns),
        .total_ns = recorded_amount(call.duration_ns),
        .fields = call_fields(sources, row, &call, false, scratch),
    };
    if (row->live.kind == ROW_SPAN && call.span.point - 1 < row->live.step_names.count) {
        /* The kernel's spans have small even numbers. */
        line.serial = (hash_number(call.span.key, call.start_ns) >> 14 | UINT64_C(1) << 50) * 2;
        line.kind = LOG_STEP;
        line.step = row->live.step_names.items[call.span.point - 1];
        line.step_ns = recorded_amount(call.span.step_ns);
        line.at_ns += count_since(line.total_ns, line.step_ns);
    }
    sources->monitor->log(sources->monitor->log_context, &line);
}

static bool take_log(struct sources *sources, struct source *source)
{
    struct recording *recording = source->recording;
    RECORDED_STORE(recording->log_above_ns, monitor_is_logging(sources->monitor)
                                                ? (uint64_t)sources->monitor->log_above_ns
                                                : UINT64_MAX);
    struct arena *scratch = arena_create();
    size_t count = 0;
    for (; count < RECORDING_LOG_CALLS; count++) {
        const struct recorded_log_call *entry =
            &recording->log[source->log_read % RECORDING_LOG_CALLS];
        if (RECORDED_LOAD(entry->position) != source->log_read + 1)
            break;
        write_to_log(sources, source, &entry->call, scratch);
        RECORDED_STORE(recording->log_read, ++source->log_read);
    }
    arena_release(scratch);
    return count > 0;
}

bool ended_calls_take(struct sources *sources, struct source *source)
{
    bool had_slow = take_slow(sources, source);
    return take_log(sources, source) || had_slow;
}

void ended_calls_start_window(struct source *source, const struct agent_row *row, int64_t floor_ns)
{
    struct recorded_row *shared = &source->recording->rows[row->index];
    for (size_t i = 0; i < RECORDING_SLOWEST; i++)
        RECORDED_STORE(shared->slowest_ns[i], (uint64_t)floor_ns);
    RECORDED_STORE(shared->floor_ns, (uint64_t)floor_ns);
}
