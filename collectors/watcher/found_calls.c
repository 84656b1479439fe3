#include "collectors/watcher/found_calls.h"

#include "base/clock.h"
#include "bpf/filters.h"
#include "collectors/calls/call_ends.h"
#include "collectors/calls/record_decode.h"
#include "collectors/calls/slow_calls.h"
#include "collectors/maps/slots.h"
#include "collectors/target/processes.h"
#include "collectors/target/stops.h"
#include "collectors/target/threads.h"

/* A call is reported if this much of it is proven. Of one of 100 ms, much more always is. */
#define LONG_NS (30 * NS_PER_MS)
/* How much of a call mostly goes unproven at most. */
#define UNPROVEN_NS (40 * NS_PER_MS)

static int64_t proven_ns(const struct strand_call *call)
{
    return call->alive_ns - call->since_ns;
}

/* As for a timed call: the function itself, and then its callers. */
static struct stack stack_of(struct arena *arena, const struct strand_call *call)
{
    const struct stack *whole = &call->last_stack.stack;
    size_t count = whole->count - MIN(call->inner_frames, whole->count);
    if (!count)
        return (struct stack){0};
    struct stack stack = {
        arena_copy(arena, whole->items + call->inner_frames, count, sizeof(const struct frame *)),
        count};
    stack_name_innermost(arena, call->row, &stack);
    return stack;
}

static struct explained_call explained_of(const struct strand *strand,
                                          const struct strand_call *call)
{
    const struct stack *stack = &call->last_stack.stack;
    return (struct explained_call){
        .row = call->row,
        .caller =
            call->inner_frames + 1 < stack->count ? stack->items[call->inner_frames + 1] : NULL,
        .pid = strand->pid,
        .tid = strand->tid,
        .exec_id = strand->exec_id,
        .fiber = strand->fiber,
        .start_ns = call->since_ns,
        .end_ns = call->alive_ns,
    };
}

static void keep_as_slow(struct watcher_handles *handles, const struct strand *strand,
                         const struct strand_call *call)
{
    struct arena *arena = arena_create();
    struct slow_call *slow = arena_new(arena, struct slow_call, 1);
    *slow = (struct slow_call){
        .duration_ns = proven_ns(call),
        .started_at_ns = call->since_ns + handles->target->wall_offset_ns,
        .at_least = true,
        .pid = strand->pid,
        .tid = strand->tid,
        .thread = arena_strdup(arena, threads_name(handles->target, strand->tid)),
        .stack = stack_of(arena, call),
        .time = TIME_USE_UNKNOWN,
        .stopped_ns =
            stops_between(handles->target->stops, strand->pid, call->since_ns, call->alive_ns),
    };
    const struct explained_call explained = explained_of(strand, call);
    slow->why = explain_ended(handles->explainer, &explained, arena);
    slow_calls_keep(handles->slow_calls, call->row, arena, slow);
}

static void write_to_log(struct watcher_handles *handles, const struct strand *strand,
                         const struct strand_call *call)
{
    if (!SHARED_LOAD(handles->maps->control->logging) ||
        proven_ns(call) + UNPROVEN_NS < handles->log_feed->above_ns)
        return;
    struct log_row row = {
        .kind = LOG_CALL,
        .at_ns = call->since_ns + handles->target->wall_offset_ns,
        .pid = strand->pid,
        .tid = strand->tid,
        .thread = threads_name(handles->target, strand->tid),
        .category = call->row->rule.category,
        .name = call->row->name,
        .caller = explained_of(strand, call).caller,
        .step_ns = proven_ns(call),
        .total_ns = proven_ns(call),
        .at_least = true,
    };
    log_feed_write(handles->log_feed, &row);
}

/* A filter cannot judge a call whose entry was not seen, or has failed one that was. */
static bool is_known_to_count(const struct strand_call *call)
{
    return !call->row->rule.where;
}

void found_call_end(struct watcher_handles *handles, const struct strand *strand,
                    const struct strand_call *call, enum strand_ending ending)
{
    struct pd_call open;
    bool is_taken = call->taken.start_ns != 0;
    if (is_taken && !slot_read(handles->maps, call->taken, &open))
        return; /* The kernel has seen its end, and has reported it. */
    bool is_undecided = is_taken && open.split_figures == PD_UNDECIDED;
    bool is_timed = is_taken && (ending == ENDED_UNSEEN || ending == ENDED_BY_RETURN);
    if (is_timed && !slot_complete(handles->live_rows, call->taken, &open, proven_ns(call)))
        return;
    if (is_taken && !is_timed)
        slot_end(handles->live_rows, call->taken, &open, SLOT_UNTIMED);
    if (ending == ENDED_WITH_STRAND || proven_ns(call) < LONG_NS || !call->last_stack.arena ||
        call->before_attach || is_undecided || (!is_taken && !is_known_to_count(call)))
        return;
    if (!is_timed)
        slow_calls_count_found(handles->slow_calls, call->row, proven_ns(call));
    keep_as_slow(handles, strand, call);
    write_to_log(handles, strand, call);
}

/* A followed call is in the kernel's table, where it is checked and listed like any other. */
static bool is_open_and_long(const struct strand_call *call)
{
    return !call->taken.start_ns && call->last_stack.arena && is_known_to_count(call) &&
           (call->stuck || call->before_attach || proven_ns(call) >= LONG_NS);
}

bool found_calls_check(struct watcher_handles *handles, struct strand *strand)
{
    const struct process *process = processes_get(handles->target, strand->pid);
    bool newly_stuck = false;
    vec_each(call, &strand->calls) {
        if (!process || !is_open_and_long(call))
            continue;
        stops_look(handles->target, process);
        int64_t limit_ns = call->row->rule.stuck_after_ns;
        if (limit_ns > 0 && !call->stuck && proven_ns(call) >= limit_ns &&
            stops_unstopped_since(handles->target->stops, strand->pid, call->since_ns) >= limit_ns)
            call->stuck = newly_stuck = true;
    }
    return newly_stuck;
}

void found_calls_list(struct watcher_handles *handles, struct strand *strand, uint64_t *last_id,
                      struct arena *arena, struct open_call_list *list)
{
    vec_each(call, &strand->calls) {
        if (!is_open_and_long(call))
            continue;
        if (!call->id)
            call->id = ++*last_id;
        arena_keep(arena, call->last_stack.arena);
        vec_push(
            list,
            (struct open_call){
                .id = call->id,
                .row_id = call->row->id,
                .function = call->row->name,
                .age_ns = proven_ns(call),
                .stopped_ns = stops_between(handles->target->stops, strand->pid, call->since_ns,
                                            call->alive_ns),
                .before_attach = call->before_attach,
                .at_least = !call->before_attach,
                .stuck = call->stuck,
                .pid = strand->pid,
                .tid = strand->tid,
                .depth = (int)(call - strand->calls.items),
                .thread = arena_strdup(arena, threads_name(handles->target, strand->tid)),
                .state = call->last_stack.state,
                .stack = call->last_stack.stack,
                .why = explain_open(handles->explainer, explained_of(strand, call), NULL, arena),
            });
    }
}
