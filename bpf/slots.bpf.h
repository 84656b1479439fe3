/*
 * The table of open calls; struct pd_bucket states its protocol. It is an array of our own rather
 * than a hash map, so that a call takes no lock and the collectors can scan it in place.
 */
#pragma once

#include "bpf/maps.bpf.h"

enum {
    NO_SLOT = -1,
    BUCKET_CHOICES = 12,
};

/* Keys under one frame: the first call of a chain has 0, and the others follow. */
enum {
    KEY_MARK = PD_MAX_CHAIN,
    KEY_SPAN,
};

/* Keys are 64-bit hashes: two open calls share one far less often than memory fails. */
static __always_inline __u64 slot_key(__u64 base, __u64 variant)
{
    return mix(base, variant) | 1ULL << 63;
}

static __always_inline __u32 bucket_choice(__u64 key, int choice)
{
    return (key + choice * (key >> 32 | 1)) & control.bucket_mask;
}

/* The published slot with this key, or NO_SLOT. */
VERIFIED_ONCE int slot_find(__u64 key)
{
    for (int choice = 0; choice < BUCKET_CHOICES; choice++) {
        __u32 index = bucket_choice(key, choice);
        const struct pd_bucket *bucket = bucket_at(index);
        if (!bucket)
            break;
#pragma unroll
        for (int way = 0; way < PD_WAYS; way++)
            if (bucket->keys[way] == key && bucket->tickets[way])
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
    for (int choice = 0; choice < BUCKET_CHOICES; choice++) {
        __u32 index = bucket_choice(key, choice);
        struct pd_bucket *bucket = bucket_at(index);
        if (!bucket)
            break;
#pragma unroll
        for (int way = 0; way < PD_WAYS; way++)
            if (!bucket->keys[way] && !__sync_val_compare_and_swap(&bucket->keys[way], 0, key))
                return claimed(index * PD_WAYS + way, choice);
    }
    return NO_SLOT;
}

/* Nearly always a bucket holds one call at most, and that needs no search. */
HOT int slot_find_quickly(__u64 key)
{
    __u32 index = bucket_choice(key, 0);
    const struct pd_bucket *bucket = bucket_at(index);
    if (!bucket)
        return NO_SLOT;
    if (bucket->keys[0] == key && bucket->tickets[0])
        return (int)(index * PD_WAYS);
    __u64 others = control.spills ^ control.settled_spills;
#pragma unroll
    for (int way = 1; way < PD_WAYS; way++)
        others |= bucket->keys[way];
    return others ? slot_find(key) : NO_SLOT;
}

HOT int slot_claim_quickly(__u64 key)
{
    __u32 index = bucket_choice(key, 0);
    struct pd_bucket *bucket = bucket_at(index);
    if (bucket && !__sync_val_compare_and_swap(&bucket->keys[0], 0, key))
        return (int)(index * PD_WAYS);
    return slot_claim(key);
}

static __always_inline __u64 *slot_ticket(__u32 slot)
{
    struct pd_bucket *bucket = bucket_at(slot / PD_WAYS);
    __u64 way = slot;
    OPAQUE(way);
    return bucket ? &bucket->tickets[way % PD_WAYS] : NULL;
}

static __always_inline bool handle_is_open(const struct pd_handle *handle)
{
    const __u64 *ticket = slot_ticket(handle->slot);
    return ticket && handle->ticket && *ticket == handle->ticket;
}

/* Starts the call's clock, and returns its ticket. */
static __always_inline __u64 slot_publish(__u32 slot)
{
    __u64 *ticket = slot_ticket(slot);
    __u64 now = bpf_ktime_get_ns();
    if (ticket)
        FRESH(*ticket) = now;
    return now;
}

/* The call's start time, if its end is now ours to count; otherwise 0. */
static __always_inline __u64 slot_take(__u32 slot)
{
    __u64 *ticket = slot_ticket(slot);
    return ticket ? __sync_lock_test_and_set(ticket, 0) : 0;
}

static __always_inline void slot_release(__u32 slot, const struct pd_call *call)
{
    if (call->has_text) {
        __u64 text_id = slot;
        bpf_map_delete_elem(&texts, &text_id);
    }
    __u64 *ticket = slot_ticket(slot);
    ORDER();
    if (ticket)
        FRESH(ticket[-PD_WAYS]) = 0;
}
