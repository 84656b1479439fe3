#include "collectors/poll/slots.h"

#include "collectors/engine.h"
#include "collectors/poll/figures.h"
#include "collectors/poll/threads.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

static struct pd_bucket *bucket_of(struct engine *engine, uint64_t slot)
{
    return mapped_at(&engine->program->buckets, slot / PD_WAYS);
}

size_t slots_capacity(const struct engine *engine)
{
    return engine->program->buckets.capacity * PD_WAYS;
}

bool slots_next(struct engine *engine, struct pd_handle *handle)
{
    size_t capacity = slots_capacity(engine);
    if (!bucket_of(engine, capacity - 1))
        return false;
    struct pd_bucket *buckets = bucket_of(engine, 0);
    for (uint64_t slot = handle->ticket ? handle->slot + 1 : 0; slot < capacity; slot++) {
        uint64_t ticket = SHARED_LOAD(buckets[slot / PD_WAYS].tickets[slot % PD_WAYS]);
        if (ticket) {
            *handle = (struct pd_handle){ticket, slot};
            return true;
        }
    }
    return false;
}

bool slot_is_open(struct engine *engine, struct pd_handle handle)
{
    return SHARED_LOAD(bucket_of(engine, handle.slot)->tickets[handle.slot % PD_WAYS]) ==
           handle.ticket;
}

bool slot_read(struct engine *engine, struct pd_handle handle, struct pd_call *call)
{
    uint32_t slot = (uint32_t)handle.slot;
    return bpf_map_lookup_elem(engine->program->calls_fd, &slot, call) == 0 &&
           slot_is_open(engine, handle);
}

static bool read_by_key(struct engine *engine, uint64_t key, struct pd_call *call)
{
    uint64_t mask = engine->program->control->bucket_mask;
    for (int choice = 0; choice < PD_BUCKET_CHOICES; choice++) {
        uint64_t first = (pd_bucket_choice(key, choice) & mask) * PD_WAYS;
        const struct pd_bucket *bucket = bucket_of(engine, first);
        for (size_t way = 0; bucket && way < PD_WAYS; way++) {
            struct pd_handle handle = {SHARED_LOAD(bucket->tickets[way]), first + way};
            if (handle.ticket && SHARED_LOAD(bucket->keys[way]) == key)
                return slot_read(engine, handle, call);
        }
    }
    return false;
}

bool slot_read_at_frame(struct engine *engine, uint32_t token, uint64_t frame, struct pd_call *call)
{
    return read_by_key(engine, pd_slot_key(pd_mix(pd_stack_key(token, 0), frame), 0), call);
}

bool slot_has_row_at(struct engine *engine, uint64_t stack_key, uint64_t frame, uint32_t row_id)
{
    struct pd_call call;
    for (uint64_t link = 0, last = 0; link <= last; link++) {
        if (!read_by_key(engine, pd_slot_key(pd_mix(stack_key, frame), link), &call))
            continue;
        if (call.row == row_id)
            return true;
        last = link ? last : call.chained;
    }
    return false;
}

bool slot_read_text(struct engine *engine, struct pd_handle handle, struct pd_text *text)
{
    return bpf_map_lookup_elem(engine->program->texts_fd, &handle.slot, text) == 0 &&
           slot_is_open(engine, handle);
}

/* The table is large and this is rare, so one page is mapped for a moment. */
void slot_cover(struct engine *engine, struct pd_handle handle)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t offset = handle.slot * sizeof(struct pd_call) + offsetof(struct pd_call, uncovered);
    uint8_t *page = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                         engine->program->calls_fd, (off_t)(offset - offset % page_bytes));
    if (page == MAP_FAILED)
        return;
    if (slot_is_open(engine, handle))
        SHARED_STORE(page[offset % page_bytes], 0);
    munmap(page, page_bytes);
}

void slots_settle(struct engine *engine)
{
    struct pd_control *control = engine->program->control;
    uint32_t spills = SHARED_LOAD(control->spills);
    if (spills == control->settled_spills)
        return;
    for (uint64_t slot = 0; slot < slots_capacity(engine); slot++) {
        uint64_t key = SHARED_LOAD(bucket_of(engine, slot)->keys[slot % PD_WAYS]);
        if (key && (key & control->bucket_mask) != slot / PD_WAYS)
            return;
    }
    SHARED_STORE(control->settled_spills, spills);
}

static void count_ending(struct pd_figures *figures, enum slot_ending ending)
{
    if (figures && ending == SLOT_UNTIMED)
        SHARED_ADD(figures->untimed, 1);
    else if (figures)
        SHARED_ADD(figures->abandoned, 1);
}

/* Frees the slot, and returns the call's row if its end is now ours to count. */
static struct probed *take(struct engine *engine, struct pd_handle handle,
                           const struct pd_call *call)
{
    struct pd_bucket *bucket = bucket_of(engine, handle.slot);
    size_t way = handle.slot % PD_WAYS;
    if (!__sync_bool_compare_and_swap(&bucket->tickets[way], handle.ticket, 0))
        return NULL;
    if (call->has_text)
        bpf_map_delete_elem(engine->program->texts_fd, &handle.slot);
    SHARED_STORE(bucket->keys[way], 0);
    struct probed *probed = probed_get(engine, call->row);
    if (probed && !probed->hidden)
        threads_count_call(engine, (pid_t)call->tid, call->row);
    return probed;
}

bool slot_complete(struct engine *engine, struct pd_handle handle, const struct pd_call *call,
                   int64_t duration_ns)
{
    const struct probed *probed = take(engine, handle, call);
    if (probed)
        figures_record(engine->program, probed->kernel->figures, duration_ns,
                       (int64_t)call->child_ns);
    if (probed && call->split_figures)
        figures_record(engine->program, call->split_figures, duration_ns, (int64_t)call->child_ns);
    return probed != NULL;
}

void slot_end(struct engine *engine, struct pd_handle handle, const struct pd_call *call,
              enum slot_ending ending)
{
    struct probed *probed = take(engine, handle, call);
    if (!probed)
        return;
    /* It may well have returned, where nothing was watching. */
    if (call->uncovered)
        ending = SLOT_UNTIMED;
    count_ending(probed->figures, ending);
    if (call->split_figures)
        count_ending(mapped_at(&engine->program->figures, call->split_figures), ending);
}
