#include "collectors/calls/record_decode.h"

#include "base/clock.h"
#include "collectors/maps/stack_copies.h"
#include "collectors/rows/copies.h"
#include "collectors/rows/values.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/why/coroutine_parts.h"

#include <string.h>

#define LONGEST_WAKING_NS (100 * NS_PER_US)

struct frame_list VEC_OF(const struct frame *);

/* Appends a frame for each call that is inlined at `pc`, and one for the function. */
static void add_frames(struct frame_list *list, struct unwinder *unwinder,
                       const struct space *space, uint64_t pc, bool is_return_address)
{
    struct stack inlined = unwinder_describe_inlined(unwinder, space, pc, is_return_address);
    vec_each(frame, &inlined)
        vec_push(list, *frame);
    if (!inlined.count)
        vec_push(list, unwinder_describe(unwinder, space, pc, is_return_address));
}

/* Appends the frames from the second on, and empties the list into a stack. */
static struct stack with_callers(struct frame_list *list, struct unwinder *unwinder,
                                 struct arena *arena, const struct space *space,
                                 const struct raw_frame *frames, size_t count)
{
    for (size_t i = 1; i < count; i++)
        add_frames(list, unwinder, space, frames[i].pc, true);
    struct stack stack = {arena_copy_vec(arena, list), list->count};
    vec_finish(list);
    return stack;
}

struct stack stack_of_frames(struct live_rows *live_rows, struct arena *arena,
                             const struct space *space, const struct raw_frame *frames,
                             size_t count)
{
    struct frame_list list = {0};
    if (count)
        add_frames(&list, live_rows->target->unwinder, space, frames[0].pc, false);
    return with_callers(&list, live_rows->target->unwinder, arena, space, frames, count);
}

size_t stack_index_of(const struct stack *stack, size_t index)
{
    size_t at = 0;
    while (at < stack->count && (stack->items[at]->inlined || index--))
        at++;
    return at;
}

/* The frames of an inlined copy: its own, and those of its callers up to its host. */
static void add_copy_frames(struct frame_list *list, struct unwinder *unwinder, struct arena *arena,
                            const struct live_row *live, const struct space *space,
                            const struct live_copy *copy)
{
    struct frame *own = arena_copy(arena, row_frame(arena, live), 1, sizeof *own);
    own->inlined = true;
    own->address = copy->caller.address;
    vec_push(list, own);
    vec_push(list, &copy->caller);
    const struct module *module = space_module_of(space, copy->image);
    size_t outer = copy->snippet->depth - 1;
    if (!module || !outer)
        return;
    struct stack all =
        unwinder_describe_inlined(unwinder, space, module->bias + own->address, false);
    for (size_t i = all.count - MIN(outer, all.count); i < all.count; i++)
        vec_push(list, all.items[i]);
}

void stack_name_innermost(struct arena *arena, const struct live_row *live, struct stack *stack)
{
    const char *innermost = stack->items[0]->function;
    if (!innermost || strcmp(innermost, live->name) != 0)
        ((const struct frame **)stack->items)[0] = row_frame(arena, live);
}

/*
 * A call's exit may be seen in a function that it jumped to, or in its caller. Either way its stack
 * is the function itself, and then the frames from its return address on.
 */
static struct stack stack_of_call(struct live_rows *live_rows, struct arena *arena,
                                  const struct live_row *live, const struct space *space,
                                  const struct pd_evidence *sent, struct raw_frame *frames,
                                  size_t count)
{
    struct unwinder *unwinder = live_rows->target->unwinder;
    const struct live_copy *copy = copy_of_caller(live_rows->target, sent->record.return_address);
    struct frame_list list = {0};
    if (copy) {
        add_copy_frames(&list, unwinder, arena, live, space, copy);
    } else if (frames[0].stack_pointer > sent->frame) {
        memmove(frames + 1, frames, count++ * sizeof *frames);
        frames[1].pc = sent->record.return_address;
        vec_push(&list, row_frame(arena, live));
    } else {
        /* Its exit may lie in code that was inlined into it. */
        struct stack at_exit = unwinder_describe_inlined(unwinder, space, frames[0].pc, false);
        vec_push(&list, at_exit.count ? at_exit.items[at_exit.count - 1]
                                      : unwinder_describe(unwinder, space, frames[0].pc, false));
    }
    struct stack stack = with_callers(&list, unwinder, arena, space, frames, count);
    stack_name_innermost(arena, live, &stack);
    return stack;
}

static uint64_t hidden_return_address(const void *context, uint64_t frame)
{
    const struct pd_hidden_returns *hidden = context;
    for (size_t i = 0; i < PD_HIDDEN_RETURNS; i++)
        if (hidden->frames[i] == frame)
            return hidden->addresses[i];
    return 0;
}

static struct stack stack_of(struct live_rows *live_rows, struct arena *arena,
                             const struct live_row *live, const struct pd_evidence *sent)
{
    const struct space *space = processes_space(live_rows->target, (pid_t)sent->record.pid);
    struct stack_copy copy =
        stack_copy_of((const uint64_t *)sent->registers, sent + 1, sent->stack_bytes);
    copy.trampoline_lookup = (struct trampoline_lookup){hidden_return_address, &sent->hidden};
    struct raw_frame frames[UNWIND_MAX_FRAMES];
    size_t count = 0;
    if (space && copy.size)
        count =
            unwind(live_rows->target->unwinder, space, &copy, frames, UNWIND_MAX_FRAMES - 1, NULL);
    if (!count) {
        SHARED_ADD(live_rows->maps->control->lost[PD_LOST_STACKS], 1);
        return (struct stack){0};
    }
    bool is_call = sent->frame || (live->coroutine &&
                                   copy_of_caller(live_rows->target, sent->record.return_address));
    return is_call ? stack_of_call(live_rows, arena, live, space, sent, frames, count)
                   : stack_of_frames(live_rows, arena, space, frames, count);
}

static int64_t scheduler_tick_ns(void)
{
    struct timespec resolution = {.tv_nsec = 10 * NS_PER_MS};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return resolution.tv_nsec;
}

static struct time_use time_use_of(const struct pd_evidence *sent)
{
    if (!sent->same_thread)
        return TIME_USE_UNKNOWN;
    const struct pd_usage *usage = &sent->usage;
    struct time_use use = {
        .waiting_ns = (int64_t)MIN(usage->waiting_ns, sent->record.total_ns),
        .voluntary_switches = usage->voluntary_switches,
        .involuntary_switches = usage->involuntary_switches,
        .minor_faults = usage->minor_faults,
        .major_faults = usage->major_faults,
    };
    int64_t rest_ns = (int64_t)sent->record.total_ns - use.waiting_ns;
    use.blocked_ns = MIN((int64_t)sent->blocked_ns, rest_ns);
    /* The kernel's count of CPU time then has to do, though it lags by up to a tick. */
    if (!sent->was_followed && usage->voluntary_switches) {
        use.blocked_ns = MAX(rest_ns - (int64_t)usage->running_ns, use.blocked_ns);
        use.precision_ns = MIN(scheduler_tick_ns(), rest_ns);
    }
    use.running_ns = rest_ns - use.blocked_ns;
    return use;
}

/* The kernel's own count of a task's CPU time leaves out what the hypervisor took, but lags by up
 * to a tick. So only a larger gap counts. It also leaves out the way from a
 * wake-up to the run queue, which is part of waiting for a CPU. */
static struct state_times state_times_of(const struct pd_evidence *sent, const struct time_use *use)
{
    int64_t gap_ns = use->running_ns - (int64_t)sent->usage.running_ns;
    int64_t notable_ns = scheduler_tick_ns() * 5 / 4;
    int64_t waking_ns =
        gap_ns > notable_ns ? MIN(gap_ns, use->voluntary_switches * LONGEST_WAKING_NS) : 0;
    return (struct state_times){
        .are_known = sent->same_thread,
        .has_every_long_wait = sent->was_followed,
        .runnable_ns = use->waiting_ns + waking_ns,
        .blocked_ns = use->blocked_ns,
        .stolen_ns = gap_ns - waking_ns > notable_ns ? gap_ns - waking_ns : 0,
    };
}

static void explain(struct explainer *explainer, struct arena *arena, const struct live_row *live,
                    const struct pd_evidence *sent, struct slow_call *call)
{
    /* A span that goes from thread to thread is the work of none of them. */
    if (!sent->same_thread && !sent->fiber && !live->coroutine)
        return;
    const struct explained_call explained = {
        .row = live,
        .caller = call->stack.count > 1 && !live->coroutine ? call->stack.items[1] : NULL,
        .pid = call->pid,
        .tid = call->tid,
        .exec_id = sent->exec_id,
        .fiber = sent->fiber,
        .start_ns = (int64_t)sent->record.start_ns,
        .end_ns = (int64_t)(sent->record.start_ns + sent->record.total_ns),
        .times = state_times_of(sent, &call->time),
    };
    call->why = live->coroutine ? explain_coroutine(explainer, &explained, sent->stretches,
                                                    call->suspended_ns, arena)
                                : explain_ended(explainer, &explained, arena);
}

static int compare_inner(const void *a, const void *b)
{
    return COMPARE(((const struct inner_call *)b)->total_ns,
                   ((const struct inner_call *)a)->total_ns);
}

static void read_inner(const struct live_rows *live_rows, struct arena *arena,
                       const struct pd_evidence *sent, struct slow_call *call)
{
    struct inner_call inner[PD_INNER];
    size_t count = 0;
    for (size_t i = 0; i < MIN(sent->inner_count, PD_INNER); i++) {
        const struct live_row *live = live_rows_get(live_rows, sent->inner[i].row);
        if (live)
            inner[count++] = (struct inner_call){live->name, sent->inner[i].calls,
                                                 (int64_t)sent->inner[i].total_ns};
    }
    qsort(inner, count, sizeof *inner, compare_inner);
    call->inner.items = arena_copy(arena, inner, count, sizeof *inner);
    call->inner.count = count;
}

static struct fields fields_of(const struct live_rows *live_rows, struct arena *arena,
                               const struct live_row *live, const struct pd_evidence *sent)
{
    struct capture capture =
        capture_of_record(&sent->record, (const char *)(sent + 1) + sent->stack_room);
    return values_keep(live_rows, arena, live, &capture);
}

const struct slow_call *record_decode_call(struct live_rows *live_rows, struct explainer *explainer,
                                           struct arena *arena, const struct live_row *live,
                                           const struct pd_evidence *sent)
{
    const struct pd_record *record = &sent->record;
    struct slow_call *call = arena_new(arena, struct slow_call, 1);
    *call = (struct slow_call){
        .duration_ns = (int64_t)record->total_ns,
        .started_at_ns = (int64_t)record->start_ns + live_rows->target->wall_offset_ns,
        .pid = (int)record->pid,
        .tid = (int)record->tid,
        .thread = arena_strndup(arena, record->thread, sizeof record->thread),
        .fields = fields_of(live_rows, arena, live, sent),
        .stack = stack_of(live_rows, arena, live, sent),
        .time = time_use_of(sent),
        .suspended_ns = live->coroutine ? (int64_t)sent->child_ns : 0,
        .probe_ns = (int64_t)MIN(sent->nested_ns, record->total_ns),
        .stopped_ns =
            stops_between(live_rows->target->stops, (pid_t)record->pid, (int64_t)record->start_ns,
                          (int64_t)(record->start_ns + record->total_ns)),
    };
    read_inner(live_rows, arena, sent, call);
    explain(explainer, arena, live, sent, call);
    return call;
}

const struct event_sample *record_decode_event(struct live_rows *live_rows, struct arena *arena,
                                               const struct live_row *live,
                                               const struct pd_evidence *sent)
{
    const struct pd_record *record = &sent->record;
    struct event_sample *sample = arena_new(arena, struct event_sample, 1);
    *sample = (struct event_sample){
        .at_ns = (int64_t)record->start_ns + live_rows->target->wall_offset_ns,
        .pid = (int)record->pid,
        .tid = (int)record->tid,
        .thread = arena_strndup(arena, record->thread, sizeof record->thread),
        .fields = fields_of(live_rows, arena, live, sent),
    };
    if (live->rule.stacks)
        sample->stack = stack_of(live_rows, arena, live, sent);
    return sample;
}
