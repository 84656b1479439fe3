#include "agent/spans.h"

#include "agent/pools.h"
#include "agent/slots.h"
#include "agent/values.h"

#include <string.h>

/* One point, as one call reaches it. */
struct passage {
    struct recording *recording;
    const struct recorded_call *call;
    const struct thread_place *place;
    struct recorded_point point;
    uint64_t now_ns;
    uint64_t key; /* 0 if the field that pairs the points could not be read */
};

static uint32_t id_of(uint64_t key)
{
    return (uint32_t)key | UINT32_C(1) << 31;
}

static uint64_t key_of(const struct recorded_capture *capture, const struct recorded_call *call,
                       struct recorded_point point)
{
    uint64_t key = pool_key((uint64_t)point.span << 32,
                            point.flags & RECORDED_POINT_BY_THREAD ? call->tid : 0);
    if (!(point.flags & RECORDED_POINT_BY_FIELD))
        return key;
    size_t field = point.key_field % RECORDING_FIELDS;
    return call->values.read >> field & 1
               ? values_hash(key, values_get(capture, field, &call->values))
               : 0;
}

static void end(struct recording *recording, struct recorded_call *slot, uint64_t now_ns,
                uint8_t flags, const struct thread_place *place)
{
    struct recorded_call span = {.start_ns = slot->start_ns};
    call_copy(&span, slot);
    slot_release(recording, slot);
    span.duration_ns = now_ns > span.start_ns ? now_ns - span.start_ns : 1;
    span.flags |= flags;
    tally_call(recording, &span, place);
}

static void abandon(const struct passage *passage)
{
    struct recorded_call *slot = slot_take(passage->recording, id_of(passage->key), passage->key);
    if (slot)
        end(passage->recording, slot, passage->now_ns, RECORDED_FAILED, passage->place);
}

static void begin(const struct passage *passage, const struct recorded_capture *capture)
{
    struct recording *recording = passage->recording;
    if (!values_pass(capture, &passage->call->values)) {
        RECORDED_ADD(row_at(recording, passage->point.span)->filtered, 1);
        return;
    }
    struct recorded_call span = {0};
    call_copy(&span, passage->call);
    span.row = passage->point.span;
    span.task_id = id_of(passage->key);
    span.child_ns = span.node = span.failure = span.depth = span.inner_count = 0;
    span.flags =
        RECORDED_SPAN | (passage->point.flags & RECORDED_POINT_BY_THREAD ? 0 : RECORDED_ROAMS);
    span.span = (struct recorded_span){passage->key, passage->now_ns, 0, 0};
    struct recorded_call *slot = passage->key ? slot_allocate(recording) : NULL;
    if (slot)
        call_copy(slot, &span);
    if (slot && slot_publish(recording, slot, passage->now_ns))
        return;
    RECORDED_ADD(recording->lost[passage->key ? RECORDING_LOST_TASKS : RECORDING_LOST_KEYS], 1);
    tally_untimed(recording, &span);
}

/* After a point was skipped, neither of the gaps beside it has a time. */
static void advance(const struct passage *passage)
{
    struct recording *recording = passage->recording;
    struct recorded_point point = passage->point;
    struct recorded_call *slot = slot_find(recording, id_of(passage->key), passage->key);
    bool is_next = slot && point.index == slot->span.point + 1;
    bool is_last = point.flags & RECORDED_POINT_LAST;
    if (!slot || point.index <= slot->span.point ||
        (!is_next && point.flags & RECORDED_POINT_IN_TURN) ||
        (is_last && !(slot = slot_take(recording, id_of(passage->key), passage->key))))
        return;
    uint64_t now_ns = passage->now_ns > slot->span.point_ns ? passage->now_ns : slot->span.point_ns;
    slot->span =
        (struct recorded_span){passage->key, now_ns, now_ns - slot->span.point_ns, point.index};
    slot->duration_ns = now_ns - slot->start_ns;
    slot->anchor = passage->call->anchor;
    slot->tid = passage->call->tid;
    memcpy(slot->callers, passage->call->callers, sizeof slot->callers);
    tally_step(recording, slot, is_next);
    if (is_last)
        end(recording, slot, now_ns, 0, passage->place);
}

void spans_reach(struct recording *recording, const struct recorded_call *call, bool is_return,
                 uint64_t now_ns, const struct thread_place *place)
{
    const struct recorded_capture *own = capture_of(recording, call->row);
    for (size_t i = 0; own && i < own->point_count && i < RECORDING_POINTS; i++) {
        struct recorded_point point = own->points[i];
        const struct recorded_capture *capture = capture_of(recording, point.span);
        if (is_return != !!(point.flags & RECORDED_POINT_AT_RETURN) || !capture ||
            !row_at(recording, point.span)->enabled)
            continue;
        const struct passage passage = {recording, call,   place,
                                        point,     now_ns, key_of(own, call, point)};
        bool cancels = point.flags & RECORDED_POINT_CANCELS;
        if (passage.key && (cancels || !point.index))
            abandon(&passage);
        if (!cancels && !point.index)
            begin(&passage, capture);
        else if (!cancels && passage.key)
            advance(&passage);
    }
}

static bool is_of_thread(const struct recorded_call *slot, uint32_t tid)
{
    return (slot->flags & (RECORDED_SPAN | RECORDED_ROAMS)) == RECORDED_SPAN && slot->tid == tid;
}

void spans_leave_thread(struct recording *recording, uint32_t tid, const struct thread_place *place)
{
    struct recorded_call *slot = NULL;
    for (uint32_t index = 0; (slot = slot_take_next(recording, &index, is_of_thread, tid));)
        end(recording, slot, 0, RECORDED_FAILED, place);
}
