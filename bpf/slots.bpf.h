/*
 * The table of open calls; struct pd_bucket states its protocol. It is an array of our own rather
 * than a hash map, so that a call takes no lock and the collectors can scan it in place.
 */
#pragma once

#include "bpf/maps.bpf.h"

enum {
    NO_SLOT = -1
};

/* Keys under one frame: the first call of a chain has 0, and the others follow. */
enum {
    KEY_MARK = PD_MAX_CHAIN,
    KEY_SPAN,
};

static __always_inline __u32 bucket_choice(__u64 key, int choice)
{
    return pd_bucket_choice(key, choice) & control.bucket_mask;
}

/* The published slot with this key, or NO_SLOT. */
VERIFIED_ONCE int slot_find(__u64 key)
{
    for (int choice = 0; choice < PD_BUCKET_CHOICES; choice++) {
        __u32 index = bucket_choice(key, choice);
        const struct pd_bucket *bucket = bucket_at(index);
        if (!bucket)
            break;
#pragma unroll
        for (int way = 0; way < PD_WAYS; way++)
            if (bucket->keys[way] == key && bucket->starts_ns[way])
                return (int)(index * PD_WAYS + way);
        if (control.spills == control.settled_spills)
            break;
    }
    return NO_SLOT;
}

static __always_inline int claimed(__u32 slot, int choice)
{
    if (choice)
        ADD(control.spills, 1);
    return (int)slot;
}

VERIFIED_ONCE int slot_claim(__u64 key)
{
    for (__u64 choice = 0; choice < PD_BUCKET_CHOICES; choice++) {
        /* Or the loop would end by a carry, which costs the verifier a second pass to understand.
         */
        OPAQUE(choice);
        __u32 index = bucket_choice(key, (int)choice);
        struct pd_bucket *bucket = bucket_at(index);
        if (!bucket)
            break;
#pragma unroll
        for (int way = 0; way < PD_WAYS; way++)
            if (!bucket->keys[way] && !__sync_val_compare_and_swap(&bucket->keys[way], 0, key))
                return claimed(index * PD_WAYS + way, (int)choice);
    }
    return NO_SLOT;
}

static __always_inline __u64 *slot_start_ns(__u32 slot)
{
    struct pd_bucket *bucket = bucket_at(slot / PD_WAYS);
    if (!bucket)
        return NULL;
    __u64 way = slot;
    OPAQUE(way);
    return &bucket->starts_ns[way % PD_WAYS];
}

static __always_inline bool handle_is_open(const struct pd_handle *handle)
{
    const __u64 *start_ns = slot_start_ns(handle->slot);
    return start_ns && handle->start_ns && *start_ns == handle->start_ns;
}

static __always_inline void fiber_call_mark(__u32 slot)
{
    fiber_call_marks[slot / PD_WAYS % PD_MOST_BUCKETS] = 1;
}

/* A slot's parts, looked up once. */
struct slot {
    struct pd_call *call;
    __u64 *start_ns;
    __u64 index;
};

/* False for NO_SLOT. */
HOT bool slot_get(struct slot *slot, int index)
{
    slot->index = (__u32)index;
    slot->call = call_at(index);
    if (!slot->call)
        return false;
    slot->start_ns = slot_start_ns(index);
    return slot->start_ns != NULL;
}

/* Nearly always a key's first bucket holds its call alone, in the first way, or nothing. Those
 * cases need no search. */
HOT bool slot_in_first_way(struct slot *slot, struct pd_bucket *bucket, __u32 bucket_index)
{
    slot->index = bucket_index * PD_WAYS;
    slot->start_ns = &bucket->starts_ns[0];
    slot->call = call_at(slot->index);
    return slot->call != NULL;
}

/* False only if no slot has this key. */
HOT bool slot_may_exist(const struct pd_bucket *first_choice)
{
    __u64 any = control.spills ^ control.settled_spills;
#pragma unroll
    for (int way = 0; way < PD_WAYS; way++)
        any |= first_choice->keys[way];
    return any;
}

HOT bool slot_find_quickly(struct slot *slot, __u64 key)
{
    __u32 index = bucket_choice(key, 0);
    struct pd_bucket *bucket = bucket_at(index);
    if (MOSTLY(bucket && bucket->keys[0] == key && bucket->starts_ns[0]))
        return slot_in_first_way(slot, bucket, index);
    return bucket && slot_may_exist(bucket) && slot_get(slot, slot_find(key));
}

HOT bool slot_claim_quickly(struct slot *slot, __u64 key)
{
    __u32 index = bucket_choice(key, 0);
    struct pd_bucket *bucket = bucket_at(index);
    if (MOSTLY(bucket && !__sync_val_compare_and_swap(&bucket->keys[0], 0, key)))
        return slot_in_first_way(slot, bucket, index);
    return slot_get(slot, slot_claim(key));
}

/* Starts the call's clock, and returns its start time. */
HOT __u64 slot_publish(const struct slot *slot)
{
    __u64 now = bpf_ktime_get_ns();
    FRESH(*slot->start_ns) = now;
    return now;
}

/* The call's start time, if its end is now ours to count; otherwise 0. */
HOT __u64 slot_take(const struct slot *slot)
{
    return __sync_lock_test_and_set(slot->start_ns, 0);
}

HOT void slot_release(const struct slot *slot)
{
    if (RARELY(slot->call->has_text)) {
        __u64 text_id = slot->index;
        bpf_map_delete_elem(&texts, &text_id);
    }
    ORDER();
    FRESH(slot->start_ns[-PD_WAYS]) = 0;
}
