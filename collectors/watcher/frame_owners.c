#include "collectors/watcher/frame_owners.h"

#include "collectors/attach/liveness.h"
#include "collectors/engine.h"
#include "collectors/poll/callers.h"
#include "collectors/poll/frame_rows.h"
#include "collectors/x86/scan.h"

#include <bpf/bpf.h>

bool row_is_watched(const struct probed *probed)
{
    return probed && probed->kind == PROBED_FUNCTION && !probed->hidden &&
           (probed->timed || probed->has_been_cut) &&
           (probed->state == ROW_SAMPLED || probed->state == ROW_PAUSED ||
            (probed->state == ROW_LIVE && probed->exits == EXITS_CUT));
}

static enum call_verdict judge(struct engine *engine, const struct look *look, size_t index,
                               const struct probed *probed, uint32_t body)
{
    struct pd_call call = {.row = probed->id, .body = body};
    return judge_owner(engine, look->process->space, &call, &look->frames[index], index == 0);
}

bool frame_may_be_in(struct engine *engine, const struct look *look, size_t index,
                     const struct probed *probed, uint32_t body)
{
    return judge(engine, look, index, probed, body) != CALL_LEFT;
}

/* The body of the row's function in this process, if a call of it can be in the frame; else 0. */
static uint32_t body_in_frame(struct engine *engine, const struct look *look, size_t index,
                              const struct probed *probed)
{
    if (!row_is_watched(probed) || !probed_is_live_in(probed, look->process))
        return 0;
    vec_each(instance, &probed->instances) {
        uint32_t body = spots_known_body(&engine->spots, instance->image, instance->address);
        if (judge(engine, look, index, probed, body) == CALL_ON_STACK)
            return body;
    }
    return 0;
}

/* The row whose call has ended at its tail jump in this frame, since the strand was last seen. */
static struct probed *row_cut_here(const struct engine *engine, const struct strand *strand,
                                   const struct look *look, size_t index)
{
    uint64_t key = pd_mix(pd_stack_key(strand->token, strand->goroutine),
                          look->frames[index].frame - strand->stack_top);
    struct pd_cut_call cut;
    if (bpf_map_lookup_elem(engine->program->cut_calls_fd, &key, &cut) != 0 ||
        cut.return_address != look->frames[index + 1].pc ||
        (int64_t)cut.jumped_ns < look->previous_ns)
        return NULL;
    return probed_get(engine, (uint32_t)cut.row);
}

/* A call through a pointer or the PLT does not show what it called. It is taken to be the row that
 * has been called from there most often, among those that can have jumped to this function. */
static struct frame_owner likely_jumper(struct engine *engine, const struct strand *strand,
                                        const struct look *look, size_t index,
                                        const struct probed *running)
{
    struct frame_owner best = {row_cut_here(engine, strand, look, index), 0};
    best.body = best.probed != running ? body_in_frame(engine, look, index, best.probed) : 0;
    if (best.body)
        return best;
    uint64_t return_address = look->frames[index + 1].pc;
    int64_t most_calls = running ? callers_calls_from(engine, running->id, return_address) : 0;
    vec_each(each, &engine->probed.held_back) {
        int64_t calls = callers_calls_from(engine, (*each)->id, return_address);
        uint32_t body = calls > most_calls ? body_in_frame(engine, look, index, *each) : 0;
        if (body) {
            best = (struct frame_owner){*each, body};
            most_calls = calls;
        }
    }
    return best;
}

/* Whether some probed function can jump to the frame's, and its caller did not call it outright. */
static bool may_have_been_jumped_to(const struct engine *engine, const struct look *look,
                                    size_t index)
{
    const struct space *space = look->process->space;
    struct instance function;
    if (!frame_function(space, &look->frames[index], index == 0, &function) ||
        !spots_known_body(&engine->spots, function.image, function.address))
        return false;
    uint64_t return_address = look->frames[index + 1].pc;
    const struct module *caller = space_module_at(space, return_address - 1);
    uint64_t callee = caller ? x86_direct_callee(caller->image, return_address - caller->bias) : 0;
    return !callee || image_in_plt(caller->image, callee);
}

struct frame_owners frame_owners_watched(struct engine *engine, const struct strand *strand,
                                         const struct look *look, size_t index)
{
    struct frame_rows rows =
        rows_of_frame(engine, look->process->space, look->frames, look->count, index);
    struct frame_owner outer = {rows.called, body_in_frame(engine, look, index, rows.called)};
    if (!rows.called && may_have_been_jumped_to(engine, look, index))
        outer = likely_jumper(engine, strand, look, index, rows.running);
    struct frame_owner inner = {rows.running, body_in_frame(engine, look, index, rows.running)};
    struct frame_owners owners = {0};
    /* A goroutine's frames are on its own strand, and all others on a thread's. */
    if (outer.body && outer.probed->goroutine == (strand->goroutine != 0))
        owners.items[owners.count++] = outer;
    if (inner.body && inner.probed->goroutine == (strand->goroutine != 0))
        owners.items[owners.count++] = inner;
    return owners;
}
