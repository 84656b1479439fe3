#include "agent/recorder.h"

#include "agent/spans.h"
#include "agent/tasks.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    PLAIN_CALL_BYTES = offsetof(struct recorded_call, waiting),
    OFFSET_BITS = 20,
    MOST_FRAMES_WALKED = 4 + RECORDING_CALLERS, /* some lie between probed code and the agent */
};

struct stack_bounds {
    uint64_t low, high;
};

/* The runtime gives a stub nothing but its arguments, so this is global. */
static struct {
    struct recording *recording;
    uint32_t session, last_session;
    pthread_key_t lane_key; /* a thread's value is its session, and then its lane */
    struct stack_bounds stacks[RECORDING_LANES];
} recorder;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool is_current(uint64_t number)
{
    return number >> 32 && number >> 32 == RECORDED_LOAD(recorder.session);
}

static bool is_enabled(uint64_t probe)
{
    return is_current(probe) && RECORDED_LOAD(row_at(recorder.recording, (uint32_t)probe)->enabled);
}

static void on_thread_end(void *value)
{
    struct recorded_lane *lane = &recorder.recording->lanes[(uintptr_t)value % RECORDING_LANES];
    if (!is_current((uintptr_t)value))
        return;
    spans_leave_thread(recorder.recording, lane->tid,
                       &(struct thread_place){.lane = (uintptr_t)value % RECORDING_LANES});
    RECORDED_STORE(lane->state, RECORDED_LANE_ENDED);
}

bool recorder_init(struct recording *recording)
{
    recorder.recording = recording;
    return pthread_key_create(&recorder.lane_key, on_thread_end) == 0;
}

uint32_t recorder_start(void)
{
    recorder.recording->log_above_ns = UINT64_MAX;
    RECORDED_STORE(recorder.session, ++recorder.last_session);
    return recorder.session;
}

void recorder_stop(void)
{
    RECORDED_STORE(recorder.session, 0);
}

void recorder_drop_row(uint32_t row)
{
    tasks_drop(recorder.recording, row);
}

static struct stack_bounds own_stack(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    return (struct stack_bounds){(uintptr_t)low, (uintptr_t)low + size};
}

static __attribute__((noinline)) uint32_t lane_claim(uint64_t probe)
{
    struct recording *recording = recorder.recording;
    uint32_t index = RECORDED_LOAD(recording->lanes_taken) < RECORDING_LANES ? 0 : RECORDING_LANES;
    while (index < RECORDING_LANES &&
           !RECORDED_SWAP(recording->lanes[index].state, RECORDED_LANE_FREE, RECORDED_LANE_USED))
        index++;
    if (index == RECORDING_LANES)
        return index;
    int saved_errno = errno;
    RECORDED_ADD(recording->lanes_taken, 1);
    for (uint32_t last; (last = RECORDED_LOAD(recording->last_lane)) < index;)
        RECORDED_SWAP(recording->last_lane, last, index);
    recording->lanes[index].used_bytes = 0;
    RECORDED_STORE(recording->lanes[index].tid, (uint32_t)syscall(SYS_gettid));
    recorder.stacks[index] = own_stack();
    pthread_setspecific(recorder.lane_key, (void *)(probe >> 32 << 32 | index));
    errno = saved_errno;
    return index;
}

/* RECORDING_LANES if none is free. */
static uint32_t own_lane(uint64_t probe)
{
    uintptr_t value = (uintptr_t)pthread_getspecific(recorder.lane_key);
    return value >> 32 == probe >> 32 ? value % RECORDING_LANES : lane_claim(probe);
}

static struct recorded_call *call_at(struct recorded_lane *lane, uint32_t offset)
{
    return (void *)&lane->calls[offset < RECORDING_LANE_BYTES ? offset / sizeof *lane->calls : 0];
}

static struct thread_place place_of(uint32_t lane, const uint64_t *frame)
{
    struct stack_bounds stack = recorder.stacks[lane % RECORDING_LANES];
    bool is_on_stack = stack.low <= (uintptr_t)frame && (uintptr_t)frame < stack.high;
    return (struct thread_place){lane, frame, is_on_stack ? stack.high : 0};
}

/* By the chain of frame pointers, from the frame that holds the call's anchor. */
static void find_callers(struct recorded_call *call, struct thread_place place, size_t wanted)
{
    size_t found = 0;
    for (int i = 0; i < MOST_FRAMES_WALKED && found < wanted && found < RECORDING_CALLERS; i++) {
        uint64_t next = place.frame[0];
        if (next <= (uintptr_t)place.frame || next % sizeof next || next >= place.stack_top ||
            place.stack_top - next < 2 * sizeof next)
            break;
        place.frame = (const uint64_t *)next;
        if (next > call->anchor)
            call->callers[found++] = place.frame[1];
    }
}

static bool has_room(uint32_t lane)
{
    return lane < RECORDING_LANES &&
           recorder.recording->lanes[lane].used_bytes < RECORDING_LANE_BYTES;
}

static inline void call_init(struct recorded_call *call, uint32_t row, uint64_t anchor)
{
    call->child_ns = 0;
    memset(call->callers, 0, sizeof call->callers);
    call->anchor = anchor;
    call->row = row;
    call->failure = call->task_id = call->last_begun = 0;
    call->bytes = PLAIN_CALL_BYTES;
    call->flags = call->inner_count = 0;
}

/* Makes the call that has been written after the lane's last its innermost, and starts its time. */
static inline uint64_t call_push(uint64_t probe, uint32_t index)
{
    struct recorded_lane *lane = &recorder.recording->lanes[index];
    uint32_t offset = lane->used_bytes;
    struct recorded_call *call = call_at(lane, offset);
    call->tid = lane->tid;
    call->outer = lane->innermost;
    lane->innermost = offset;
    RECORDED_STORE(call->start_ns, now_ns());
    RECORDED_STORE(lane->used_bytes, offset + call->bytes);
    return probe >> 32 << 32 | index << OFFSET_BITS | offset;
}

static void call_keep_fields(struct recorded_call *call, const struct recorded_capture *capture,
                             const struct field_sources *fields)
{
    call->bytes = capture->call_bytes;
    call->values.read = call->values.cut = 0;
    call->flags = capture->is_hidden ? RECORDED_HIDDEN : 0;
    for (size_t i = 0; fields && i < capture->field_count && i < RECORDING_FIELDS; i++)
        if (!(capture->fields[i].flags & RECORDED_RESULT))
            values_keep(capture, i, field_source(fields, i), &call->values);
    if (capture->test_count && !capture->tests_result && !values_pass(capture, &call->values)) {
        call->flags |= RECORDED_REJECTED;
        RECORDED_ADD(row_at(recorder.recording, call->row)->filtered, 1);
    }
}

static __attribute__((noinline)) void count_without_room(uint32_t row, uint32_t lane,
                                                         const struct field_sources *fields)
{
    struct recorded_call call = {.row = row};
    const struct recorded_capture *capture = capture_of(recorder.recording, row);
    if (capture)
        call_keep_fields(&call, capture, fields);
    enum recording_loss loss = lane < RECORDING_LANES ? RECORDING_LOST_DEEP : RECORDING_LOST_LANES;
    RECORDED_ADD(recorder.recording->lost[loss], 1);
    tally_untimed(recorder.recording, &call);
}

uint64_t recorder_enter(uint64_t probe, const uint64_t *frame, uint64_t anchor,
                        const struct field_sources *fields)
{
    if (!is_enabled(probe))
        return 0;
    uint32_t row = (uint32_t)probe % RECORDING_ROWS;
    uint32_t index = own_lane(probe);
    if (!has_room(index)) {
        count_without_room(row, index, fields);
        return 0;
    }
    struct recorded_lane *lane = &recorder.recording->lanes[index];
    struct recorded_call *call = call_at(lane, lane->used_bytes);
    const struct recorded_call *outer = lane->used_bytes ? call_at(lane, lane->innermost) : NULL;
    call_init(call, row, anchor);
    const struct recorded_capture *capture = capture_of(recorder.recording, row);
    if (capture)
        call_keep_fields(call, capture, fields);
    call->node = outer ? outer->node : 0;
    call->depth = outer ? outer->depth + !(outer->flags & RECORDED_UNCOUNTED) : 0;
    if (!(call->flags & RECORDED_UNCOUNTED))
        call->node = call->depth < RECORDING_PATH_DEPTH
                         ? tally_node(recorder.recording, call->node, row)
                         : RECORDING_LOST_NODE;
    struct thread_place place = place_of(index, frame);
    find_callers(call, place, row_at(recorder.recording, row)->caller_count);
    uint64_t ticket = call_push(probe, index);
    if (capture && capture->point_count && !(call->flags & RECORDED_REJECTED))
        spans_reach(recorder.recording, call, false, call->start_ns, &place);
    return ticket;
}

/* A task can resume while its first run is still on another thread, which has yet to file it. That
 * run has the call path. NULL if there is none, or runs on several paths could be meant. */
static const struct recorded_call *unfiled_task(uint32_t row)
{
    struct recording *recording = recorder.recording;
    const struct recorded_call *found = NULL;
    for (uint32_t i = 0; i <= RECORDED_LOAD(recording->last_lane) && i < RECORDING_LANES; i++) {
        struct recorded_lane *lane = &recording->lanes[i];
        const struct recorded_call *run = call_at(lane, lane->innermost);
        if (!RECORDED_LOAD(lane->used_bytes) || run->row != row || run->flags & RECORDED_RESUMED)
            continue;
        if (found && found->node != run->node)
            return NULL;
        found = run;
    }
    return found;
}

uint64_t recorder_resume(uint64_t probe, uint64_t anchor, uint32_t task_id)
{
    uint32_t index = is_enabled(probe) ? own_lane(probe) : RECORDING_LANES;
    if (!has_room(index))
        return 0;
    struct recorded_lane *lane = &recorder.recording->lanes[index];
    struct recorded_call *run = call_at(lane, lane->used_bytes);
    const struct recorded_call *task = tasks_find(recorder.recording, task_id);
    call_init(run, (uint32_t)probe % RECORDING_ROWS, anchor);
    run->task_id = task_id;
    run->flags = RECORDED_RESUMED | (task ? task->flags & RECORDED_UNCOUNTED : RECORDED_REJECTED);
    run->node = task ? task->node : 0;
    run->depth = task ? task->depth : 0;
    const struct recorded_call *first = task ? NULL : unfiled_task(run->row);
    if (first) {
        run->node = first->node;
        run->depth = first->depth + !(first->flags & RECORDED_UNCOUNTED);
    }
    return call_push(probe, index);
}

static uint32_t lane_of_ticket(uint64_t ticket)
{
    return (uint32_t)(ticket >> OFFSET_BITS) % RECORDING_LANES;
}

/* Takes a run off its lane, where it stays readable to this thread. NULL if it is not there. */
static inline struct recorded_call *run_pop(uint64_t ticket, uint64_t end_ns)
{
    struct recorded_lane *lane = &recorder.recording->lanes[lane_of_ticket(ticket)];
    uint32_t offset = ticket % (1 << OFFSET_BITS);
    if (!is_current(ticket) || offset >= lane->used_bytes)
        return NULL;
    struct recorded_call *run = call_at(lane, offset);
    RECORDED_STORE(lane->used_bytes, offset);
    lane->innermost = run->outer;
    run->duration_ns = end_ns > run->start_ns ? end_ns - run->start_ns : 1;
    struct recorded_call *outer = offset ? call_at(lane, run->outer) : NULL;
    if (outer && run->flags & RECORDED_UNCOUNTED) {
        children_hand_on(run, outer);
    } else if (outer) {
        outer->child_ns += run->duration_ns;
        inner_add(outer, (struct recorded_inner){run->row, 1, run->duration_ns});
    }
    if (run->flags & RECORDED_RESUMED)
        tasks_add_run(recorder.recording, run);
    return run;
}

void recorder_suspend(uint64_t ticket, const uint64_t *frame, uint32_t task_id)
{
    struct recorded_call *run = run_pop(ticket, now_ns());
    if (!run || run->flags & RECORDED_RESUMED)
        return;
    if (!row_at(recorder.recording, run->row)->enabled) {
        tally_untimed(recorder.recording, run);
        return;
    }
    struct recorded_lane *lane = &recorder.recording->lanes[lane_of_ticket(ticket)];
    struct recorded_call *outer = lane->used_bytes ? call_at(lane, lane->innermost) : NULL;
    struct thread_place place = place_of(lane_of_ticket(ticket), frame);
    run->task_id = task_id;
    tasks_file(recorder.recording, run, outer ? outer->last_begun : 0, &place);
    if (outer)
        outer->last_begun = task_id;
}

void recorder_leave(uint64_t probe, uint64_t ticket, const uint64_t *frame,
                    const struct call_end *end)
{
    if (!is_current(probe) || (!ticket && !end->task_id))
        return;
    struct recording *recording = recorder.recording;
    uint64_t end_ns = now_ns();
    struct recorded_call *call = run_pop(ticket, end_ns);
    struct thread_place place = place_of(call ? lane_of_ticket(ticket) : RECORDING_LANES, frame);
    uint32_t flags = end->has_failed ? RECORDED_FAILED : 0;
    if (end->task_id) {
        tasks_end(recording, end->task_id, (uint32_t)probe,
                  &(struct task_end){end_ns, flags, end->failure, end->result}, &place);
    } else if (call) {
        const struct recorded_capture *capture = capture_of(recording, call->row);
        if (capture && !end->has_failed)
            values_keep_result(capture, end->result, &call->values);
        call->flags |= flags;
        call->failure = end->failure;
        tally_call(recording, call, &place);
        if (capture && capture->point_count &&
            !(call->flags & (RECORDED_FAILED | RECORDED_REJECTED)))
            spans_reach(recording, call, true, end_ns, &place);
    }
}

uint32_t recorder_failure(uint64_t probe, const uint64_t type[2])
{
    return is_current(probe) ? tally_failure(recorder.recording, (uint32_t)probe, type) : 0;
}
