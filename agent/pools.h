/* Finding and adding the items of the recording's pools, with no locks. */
#pragma once

#include "agent/recording.h"

#include <stdbool.h>
#include <stddef.h>

/* Each item starts with its key, a 64-bit hash that is not 0. */
struct pool {
    uint32_t *index; /* twice as long as the pool */
    uint32_t *last;
    char *items;
    size_t item_bytes;
    uint32_t capacity; /* a power of two */
};

#define POOL(recording, name)                                                  \
    ((struct pool){(recording)->name##_index, &(recording)->last_##name,       \
                   (char *)(recording)->name##s, sizeof *(recording)->name##s, \
                   sizeof(recording)->name##s / sizeof *(recording)->name##s})

enum {
    POOL_MOST_STEPS = 64
};

static inline uint64_t pool_key(uint64_t seed, uint64_t value)
{
    uint64_t hash = (seed ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (hash ^ hash >> 32) | UINT64_C(1) << 63;
}

static inline uint64_t *pool_key_at(struct pool pool, uint32_t item)
{
    return (uint64_t *)(void *)(pool.items + item * pool.item_bytes);
}

/* 0 if it is not there. */
static inline uint32_t pool_find(struct pool pool, uint64_t key)
{
    for (uint32_t step = 0; step < POOL_MOST_STEPS; step++) {
        uint32_t item =
            RECORDED_LOAD(pool.index[(key + step) & (2 * pool.capacity - 1)]) & (pool.capacity - 1);
        if (!item || *pool_key_at(pool, item) == key)
            return item;
    }
    return 0;
}

/* Hands out the next index, or 0 if there is none. */
static inline uint32_t pool_take(uint32_t *last, uint32_t capacity)
{
    uint32_t item = RECORDED_LOAD(*last) < capacity ? RECORDED_ADD(*last, 1) : capacity;
    return item < capacity ? item : 0;
}

/* For an item that has been filled in. */
static inline void pool_publish(struct pool pool, uint32_t item, uint64_t key)
{
    RECORDED_STORE(*pool_key_at(pool, item), key);
    for (uint32_t step = 0; step < POOL_MOST_STEPS; step++)
        if (RECORDED_SWAP(pool.index[(key + step) & (2 * pool.capacity - 1)], 0, item))
            return;
}
