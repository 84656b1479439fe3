#include "collectors/maps/slots.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct pd_bucket *bucket_of(struct maps *maps, uint64_t slot)
{
    return mapped_at(&maps->buckets, slot / PD_WAYS);
}

size_t slots_capacity(const struct maps *maps)
{
    return maps->buckets.capacity * PD_WAYS;
}

bool slots_next(struct maps *maps, struct pd_handle *handle)
{
    size_t capacity = slots_capacity(maps);
    if (!bucket_of(maps, capacity - 1))
        return false;
    struct pd_bucket *buckets = bucket_of(maps, 0);
    for (uint64_t slot = handle->start_ns ? handle->slot + 1 : 0; slot < capacity; slot++) {
        uint64_t start_ns = SHARED_LOAD(buckets[slot / PD_WAYS].starts_ns[slot % PD_WAYS]);
        if (start_ns) {
            *handle = (struct pd_handle){start_ns, slot};
            return true;
        }
    }
    return false;
}

void slots_take_marked(struct maps *maps, struct handles *handles)
{
    uint8_t *marks = maps->fiber_call_marks;
    const uint8_t *end = marks + MIN(maps->buckets.capacity, PD_MOST_BUCKETS);
    for (uint8_t *mark = marks; (mark = memchr(mark, 1, (size_t)(end - mark))); mark++) {
        SHARED_STORE(*mark, 0);
        uint64_t first = (uint64_t)(mark - marks) * PD_WAYS;
        const struct pd_bucket *bucket = bucket_of(maps, first);
        for (size_t way = 0; bucket && way < PD_WAYS; way++) {
            struct pd_handle handle = {SHARED_LOAD(bucket->starts_ns[way]), first + way};
            if (handle.start_ns)
                vec_push(handles, handle);
        }
    }
}

bool slot_is_open(struct maps *maps, struct pd_handle handle)
{
    return SHARED_LOAD(bucket_of(maps, handle.slot)->starts_ns[handle.slot % PD_WAYS]) ==
           handle.start_ns;
}

bool slot_read(struct maps *maps, struct pd_handle handle, struct pd_call *call)
{
    uint32_t slot = (uint32_t)handle.slot;
    return bpf_map_lookup_elem(maps->calls_fd, &slot, call) == 0 && slot_is_open(maps, handle);
}

static bool read_by_key(struct maps *maps, uint64_t key, struct pd_call *call)
{
    uint64_t mask = maps->control->bucket_mask;
    for (int choice = 0; choice < PD_BUCKET_CHOICES; choice++) {
        uint64_t first = (pd_bucket_choice(key, choice) & mask) * PD_WAYS;
        const struct pd_bucket *bucket = bucket_of(maps, first);
        for (size_t way = 0; bucket && way < PD_WAYS; way++) {
            struct pd_handle handle = {SHARED_LOAD(bucket->starts_ns[way]), first + way};
            if (handle.start_ns && SHARED_LOAD(bucket->keys[way]) == key)
                return slot_read(maps, handle, call);
        }
    }
    return false;
}

bool slot_read_at_frame(struct maps *maps, uint32_t exec_id, uint64_t frame, struct pd_call *call)
{
    return read_by_key(maps, pd_slot_key(pd_mix(pd_stack_key(exec_id, 0), frame), 0), call);
}

bool slot_has_row_at(struct maps *maps, uint64_t stack_key, uint64_t frame, uint32_t row_id)
{
    struct pd_call call;
    for (uint64_t link = 0, last = 0; link <= last; link++) {
        if (!read_by_key(maps, pd_slot_key(pd_mix(stack_key, frame), link), &call))
            continue;
        if (call.row == row_id)
            return true;
        last = link ? last : call.chained;
    }
    return false;
}

bool slot_is_resumed_by(struct maps *maps, uint32_t row_id, uint32_t tid)
{
    struct pd_call call;
    for (struct pd_handle handle = {0}; slots_next(maps, &handle);)
        if (slot_read(maps, handle, &call) && call.row == row_id && call.tid == tid &&
            call.coroutine.is_running)
            return true;
    return false;
}

bool slot_read_text(struct maps *maps, struct pd_handle handle, struct pd_text *text)
{
    return bpf_map_lookup_elem(maps->texts_fd, &handle.slot, text) == 0 &&
           slot_is_open(maps, handle);
}

/* The table is large and this is rare, so one page is mapped for a moment. */
void slot_cover(struct maps *maps, struct pd_handle handle)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t offset = handle.slot * sizeof(struct pd_call) + offsetof(struct pd_call, uncovered);
    uint8_t *page = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, maps->calls_fd,
                         (off_t)(offset - offset % page_bytes));
    if (page == MAP_FAILED)
        return;
    if (slot_is_open(maps, handle))
        SHARED_STORE(page[offset % page_bytes], 0);
    munmap(page, page_bytes);
}

void slots_settle(struct maps *maps)
{
    struct pd_control *control = maps->control;
    uint32_t spills = SHARED_LOAD(control->spills);
    if (spills == control->settled_spills)
        return;
    for (uint64_t slot = 0; slot < slots_capacity(maps); slot++) {
        uint64_t key = SHARED_LOAD(bucket_of(maps, slot)->keys[slot % PD_WAYS]);
        if (key && (key & control->bucket_mask) != slot / PD_WAYS)
            return;
    }
    SHARED_STORE(control->settled_spills, spills);
}

bool slot_take(struct maps *maps, struct pd_handle handle, const struct pd_call *call)
{
    struct pd_bucket *bucket = bucket_of(maps, handle.slot);
    size_t way = handle.slot % PD_WAYS;
    if (!__sync_bool_compare_and_swap(&bucket->starts_ns[way], handle.start_ns, 0))
        return false;
    if (call->has_text)
        bpf_map_delete_elem(maps->texts_fd, &handle.slot);
    SHARED_STORE(bucket->keys[way], 0);
    return true;
}
