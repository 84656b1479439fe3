#include "agent/slots.h"

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static uint64_t *bucket_of(struct recording *recording, uint32_t id)
{
    return recording->task_buckets[id % COUNT_OF(recording->task_buckets)];
}

static uint64_t span_key_of(const struct recorded_call *slot)
{
    return slot->flags & RECORDED_SPAN ? slot->span.key : 0;
}

static struct recorded_call *look_up(struct recording *recording, uint32_t id, uint64_t span_key,
                                     bool takes)
{
    uint64_t *bucket = bucket_of(recording, id);
    for (size_t way = 0; id && way < RECORDING_TASK_WAYS; way++) {
        uint64_t entry = __atomic_load_n(&bucket[way], __ATOMIC_SEQ_CST);
        struct recorded_call *slot = &recording->tasks[entry % RECORDING_TASKS];
        if (entry >> 32 == id && span_key_of(slot) == span_key &&
            (!takes || RECORDED_SWAP(bucket[way], entry, 0)))
            return slot;
    }
    return NULL;
}

struct recorded_call *slot_find(struct recording *recording, uint32_t id, uint64_t span_key)
{
    return look_up(recording, id, span_key, false);
}

struct recorded_call *slot_take(struct recording *recording, uint32_t id, uint64_t span_key)
{
    return look_up(recording, id, span_key, true);
}

struct recorded_call *slot_take_next(struct recording *recording, uint32_t *index,
                                     bool (*is_wanted)(const struct recorded_call *, uint32_t),
                                     uint32_t argument)
{
    while (*index < RECORDING_TASKS) {
        uint64_t taken = RECORDED_LOAD(recording->tasks_taken[*index / 64]) >> *index % 64;
        struct recorded_call *slot = &recording->tasks[*index];
        *index = taken ? *index + 1 : (*index | 63) + 1;
        if (taken & 1 && is_wanted(slot, argument) &&
            (slot = slot_take(recording, slot->task_id, span_key_of(slot))))
            return slot;
    }
    return NULL;
}

struct recorded_call *slot_allocate(struct recording *recording)
{
    for (size_t word = 0; word < COUNT_OF(recording->tasks_taken); word++) {
        for (uint64_t taken; ~(taken = RECORDED_LOAD(recording->tasks_taken[word]));)
            if (RECORDED_SWAP(recording->tasks_taken[word], taken, taken | (taken + 1)))
                return &recording->tasks[word * 64 + (size_t)__builtin_ctzll(~taken)];
    }
    return NULL;
}

void slot_release(struct recording *recording, struct recorded_call *slot)
{
    size_t index = (size_t)(slot - recording->tasks);
    RECORDED_STORE(slot->start_ns, 0);
    __atomic_and_fetch(&recording->tasks_taken[index / 64], ~(UINT64_C(1) << index % 64),
                       __ATOMIC_SEQ_CST);
}

bool slot_publish(struct recording *recording, struct recorded_call *slot, uint64_t start_ns)
{
    uint32_t id = slot->task_id;
    uint64_t entry = (uint64_t)id << 32 | (uint64_t)(slot - recording->tasks);
    RECORDED_STORE(slot->start_ns, start_ns);
    for (size_t way = 0; way < RECORDING_TASK_WAYS; way++)
        if (RECORDED_SWAP(bucket_of(recording, id)[way], 0, entry))
            return true;
    slot_release(recording, slot);
    return false;
}
