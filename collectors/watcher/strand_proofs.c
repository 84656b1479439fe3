#include "collectors/watcher/strand_proofs.h"

#include "collectors/calls/record_decode.h"
#include "collectors/maps/slots.h"
#include "collectors/target/processes.h"
#include "collectors/watcher/copy_calls.h"
#include "collectors/watcher/found_calls.h"
#include "collectors/watcher/frame_owners.h"

#include <string.h>

enum {
    MOST_CALLS = 64
};

bool strand_add(struct strand *strand, const struct strand_call *call)
{
    if (strand->calls.count == MOST_CALLS)
        return false;
    vec_push(&strand->calls, *call);
    struct strand_call *calls = strand->calls.items;
    size_t place = strand->calls.count - 1;
    /* A fiber's frames are negative, so the comparison is signed. */
    for (; place && (int64_t)calls[place - 1].frame < (int64_t)call->frame; place--)
        calls[place] = calls[place - 1];
    calls[place] = *call;
    return true;
}

static void release(struct watchpoints *watchpoints, struct strand_call *call)
{
    watchpoint_release(watchpoints, call);
    last_stack_clear(&call->last_stack);
}

void strand_finish(struct watchpoints *watchpoints, struct strand *strand)
{
    vec_each(call, &strand->calls)
        release(watchpoints, call);
    vec_finish(&strand->calls);
}

static void end_one(struct watcher_handles *handles, struct strand *strand, size_t index,
                    enum strand_ending ending)
{
    struct strand_call *call = &strand->calls.items[index];
    found_call_end(handles, strand, call, ending);
    release(handles->watchpoints, call);
    memmove(call, call + 1, (--strand->calls.count - index) * sizeof *call);
}

void strand_end_from(struct watcher_handles *handles, struct strand *strand, size_t index,
                     enum strand_ending ending)
{
    while (strand->calls.count > index)
        end_one(handles, strand, strand->calls.count - 1, ending);
}

/* Takes a proof that touches the call's stretch. Returns false for one that leaves a gap. */
static bool extend(struct strand_call *call, int64_t from_ns, int64_t to_ns)
{
    if (from_ns > call->alive_ns)
        return false;
    if (!call->taken.start_ns && to_ns >= call->since_ns)
        call->since_ns = MIN(call->since_ns, from_ns);
    call->alive_ns = MAX(call->alive_ns, to_ns);
    return true;
}

void strand_prove_still(struct strand *strand, int64_t from_ns, int64_t to_ns)
{
    vec_each(call, &strand->calls)
        extend(call, from_ns, to_ns);
}

/* What was proven before the gap was one call, and what is proven from `from_ns` on is another. */
static void start_again(struct watcher_handles *handles, const struct strand *strand,
                        struct strand_call *call, int64_t from_ns, int64_t to_ns)
{
    found_call_end(handles, strand, call, ENDED_UNSEEN);
    last_stack_clear(&call->last_stack);
    call->id = call->taken.start_ns = 0;
    call->stuck = call->before_attach = false;
    call->since_ns = from_ns;
    call->alive_ns = to_ns;
}

static void settle_return(struct watcher_handles *handles, struct strand *strand, size_t index,
                          int64_t ended_ns)
{
    struct strand_call *calls = strand->calls.items;
    int64_t armed_ns = watchpoint_armed_ns(&calls[index]);
    if (!extend(&calls[index], armed_ns, ended_ns))
        start_again(handles, strand, &calls[index], armed_ns, ended_ns);
    for (size_t outer = 0; outer < index; outer++)
        extend(&calls[outer], calls[index].since_ns, ended_ns);
}

/* The first of the calls that share a frame with the one at `index`, through tail jumps. */
static size_t chain_start(const struct strand *strand, size_t index)
{
    while (index && strand->calls.items[index - 1].frame == strand->calls.items[index].frame)
        index--;
    return index;
}

static bool is_wanted(const struct watcher_handles *handles, const struct strand *strand,
                      const struct strand_call *call)
{
    const struct process *process = processes_get(handles->target, strand->pid);
    return call->row->state != ROW_REMOVED && (!process || row_is_live_in(call->row, process));
}

void strand_settle(struct watcher_handles *handles, struct strand *strand)
{
    for (size_t index = strand->calls.count; index-- > 0;) {
        struct strand_call *call = &strand->calls.items[index];
        struct watchpoint_news news = watchpoint_read(handles->watchpoints, call);
        if (news.has_returned)
            settle_return(handles, strand, index, news.ended_ns);
        if (news.ended_ns) {
            strand_end_from(handles, strand, index + 1, ENDED_UNSEEN);
            index = chain_start(strand, index);
            strand_end_from(handles, strand, index,
                            news.has_returned ? ENDED_BY_RETURN : ENDED_OTHERWISE);
        } else if (!is_wanted(handles, strand, call) ||
                   (call->taken.start_ns && !slot_is_open(handles->maps, call->taken))) {
            end_one(handles, strand, index, ENDED_WITH_STRAND);
        }
    }
}

/* The frames that are certain, from the innermost on. The last has no return address. */
static size_t trusted_frames(const struct look *look)
{
    size_t count = 0;
    while (count + 1 < look->count && (look->complete || !look->frames[count].guessed))
        count++;
    return count;
}

/* The index of the call's frame in the look; `trusted` if it is not there. */
static size_t find_frame(struct watcher_handles *handles, const struct strand *strand,
                         const struct strand_call *call, const struct look *look, size_t trusted)
{
    for (size_t i = 0; i < trusted; i++)
        if (look->frames[i].frame == strand->stack_top + call->frame &&
            look->frames[i + 1].pc == call->return_address &&
            (call->body & PD_INLINED_BODY ||
             frame_may_be_in(handles, look, i, call->row, call->body)))
            return i;
    return trusted;
}

/* A walk that ended early says nothing about the frames beyond it, but a watchpoint does. */
static bool is_beyond_walk(const struct strand *strand, const struct strand_call *call,
                           const struct look *look, size_t trusted)
{
    uint64_t address = strand->stack_top + call->frame;
    uint64_t reached = trusted ? look->frames[trusted - 1].frame : 0;
    return !look->complete && watchpoint_armed_ns(call) <= call->alive_ns && reached < address &&
           (!look->count || look->frames[0].stack_pointer <= address);
}

/* `seen` is the look's stack, once it has been named. */
static void keep_last_stack(struct watcher_handles *handles, const struct look *look, size_t index,
                            struct strand_call *call, struct last_stack *seen)
{
    if (!seen->arena)
        *seen = last_stack_of(handles->live_rows, look->process, look->state, look->frames,
                              look->count);
    last_stack_clear(&call->last_stack);
    call->last_stack = *seen;
    call->inner_frames = stack_index_of(&seen->stack, index);
    if (call->body & PD_INLINED_BODY)
        call->inner_frames = copy_calls_frame(&seen->stack, call->inner_frames, call->row);
    arena_retain(seen->arena);
}

static void review_calls(struct watcher_handles *handles, struct strand *strand,
                         const struct look *look, size_t trusted, struct last_stack *seen)
{
    int64_t proven_ns = look->still_since_ns; /* for all calls from here outwards */
    for (size_t index = strand->calls.count; index-- > 0;) {
        struct strand_call *call = &strand->calls.items[index];
        if (look->at_ns <= call->alive_ns)
            continue;
        size_t frame = find_frame(handles, strand, call, look, trusted);
        if (frame == trusted && !is_beyond_walk(strand, call, look, trusted)) {
            end_one(handles, strand, index, ENDED_UNSEEN);
            continue;
        }
        proven_ns = MIN(proven_ns, watchpoint_armed_ns(call));
        if (!extend(call, proven_ns, look->at_ns))
            start_again(handles, strand, call, proven_ns, look->at_ns);
        proven_ns = MIN(proven_ns, call->since_ns);
        call->seen_again = true;
        if (frame < trusted)
            keep_last_stack(handles, look, frame, call, seen);
    }
}

static bool is_known(struct watcher_handles *handles, const struct strand *strand,
                     const struct strand_call *new)
{
    vec_each(call, &strand->calls)
        if (call->frame == new->frame && call->row == new->row)
            return true;
    if (new->row->coroutine)
        return slot_is_resumed_by(handles->maps, new->row->id, (uint32_t)strand->tid);
    return slot_has_row_at(handles->maps, pd_stack_key(strand->exec_id, strand->fiber), new->frame,
                           new->row->id);
}

static void add_calls(struct watcher_handles *handles, struct strand *strand,
                      const struct look *look, size_t trusted, struct last_stack *seen)
{
    struct copy_owners owners = {0};
    for (size_t index = trusted; index-- > 0; owners.count = 0) {
        uint64_t frame = look->frames[index].frame;
        copy_calls_find(handles, strand, look, index, &owners);
        struct frame_owners functions = frame_owners_watched(handles, strand, look, index);
        for (size_t i = 0; i < functions.count; i++)
            vec_push(&owners, functions.items[i]);
        for (size_t i = 0; frame && i < owners.count; i++) {
            struct strand_call call = {
                .row = owners.items[i].row,
                .body = owners.items[i].body,
                .frame = frame - strand->stack_top,
                .return_address = look->frames[index + 1].pc,
                .since_ns = look->still_since_ns,
                .alive_ns = look->at_ns,
            };
            if (is_known(handles, strand, &call))
                continue;
            keep_last_stack(handles, look, index, &call, seen);
            if (!strand_add(strand, &call))
                last_stack_clear(&call.last_stack);
        }
    }
    vec_finish(&owners);
}

void strand_look(struct watcher_handles *handles, struct strand *strand, const struct look *look)
{
    strand_settle(handles, strand);
    size_t trusted = trusted_frames(look);
    struct last_stack seen = {0};
    review_calls(handles, strand, look, trusted, &seen);
    add_calls(handles, strand, look, trusted, &seen);
    last_stack_clear(&seen);
}
