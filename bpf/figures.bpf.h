/* Adding to counts, histograms, the call tree and the figures by thread. */
#pragma once

#include "bpf/threads.bpf.h"

enum {
    SWAP_TRIES = 16
};

/* Without branches, each of which would double the verifier's work. */
static __always_inline __u64 highest_bit(__u64 value)
{
    __u64 bit = 0;
#pragma unroll
    for (__u64 width = 32; width; width /= 2) {
        __u64 above = value >> width;
        __u64 negated = -above;
        OPAQUE(negated);
        __u64 step = (negated >> 63) * width;
        value >>= step;
        bit += step;
    }
    return bit;
}

static __always_inline void raise_to(__u64 *place, __u64 value)
{
    for (int i = 0; i < SWAP_TRIES; i++) {
        __u64 seen = FRESH(*place);
        if (seen >= value || __sync_val_compare_and_swap(place, seen, value) == seen)
            break;
    }
}

/* The next index of an array whose last is `*last`; lookups fail once it is past the end. */
static __always_inline __u32 next_index(__u64 *last)
{
    __u64 index = NEXT(*last);
    return index > 0x7fffffff ? 0x7fffffff : (__u32)index;
}

/* For a duration that is a new extreme, or the first in its octave. Without room for its bucket the
 * call counts as untimed. */
VERIFIED_ONCE int figures_widen(struct pd_figures *sums, __u64 duration_ns, __u64 octave)
{
    if (!sums || octave >= PD_OCTAVES)
        return 0;
    __u32 *chunk_index = &sums->chunks[octave];
    if (!*chunk_index)
        __sync_val_compare_and_swap(chunk_index, 0, next_index(&control.last_chunk));
    if (!chunk_at(FRESH(*chunk_index))) {
        lose(PD_LOST_HISTOGRAM);
        ADD(sums->untimed, 1);
        return 0;
    }
    raise_to(&sums->max_ns, duration_ns);
    raise_to(&sums->inverted_min_ns, ~duration_ns);
    return 0;
}

/* Counts one completed call. False if it had to count as untimed. */
HOT bool figures_add(__u32 index, __u64 duration_ns, __u64 child_ns, __u64 nested_ns)
{
    struct pd_figures *sums = figures_at(index);
    if (!sums)
        return false;
    __u64 octave = highest_bit(duration_ns | (PD_SUB_BUCKETS - 1)) - 4;
    __u64 bucket = duration_ns >> ((octave ? octave - 1 : 0) & 63);
    OPAQUE(octave);
    if (octave >= PD_OCTAVES) {
        octave = PD_OCTAVES - 1;
        bucket = PD_SUB_BUCKETS - 1;
    }
    __u32 *chunk_index = &sums->chunks[octave];
    __u32 known = *chunk_index;
    if (!known || !chunk_at(known) || duration_ns > sums->max_ns ||
        ~duration_ns > sums->inverted_min_ns)
        figures_widen(sums, duration_ns, octave);
    struct pd_chunk *chunk = chunk_at(FRESH(*chunk_index));
    if (!chunk)
        return false;
    if (child_ns)
        ADD(sums->child_ns, child_ns);
    if (nested_ns)
        ADD(sums->nested_ns, nested_ns);
    ADD(sums->total_ns, duration_ns);
    /* The bucket comes last, so that a reader who has seen it sees extremes that include it. */
    ADD(chunk->counts[bucket % PD_SUB_BUCKETS], 1);
    return true;
}

VERIFIED_ONCE int figures_record(__u32 index, __u64 duration_ns, __u64 child_ns, __u64 nested_ns)
{
    return figures_add(index, duration_ns, child_ns, nested_ns);
}

/* Adds one to a counter of the figures with this index, unless the index is 0. */
#define FIGURES_COUNT(index, counter)                                    \
    do {                                                                 \
        struct pd_figures *counted = (index) ? figures_at(index) : NULL; \
        if (counted)                                                     \
            ADD(counted->counter, 1);                                    \
    } while (0)

/* The tree node for `row` below `parent`, which is 0 at the root. 0 if there is no room. */
VERIFIED_ONCE int node_find(__u32 parent, __u32 row)
{
    struct pd_node_key key = {parent, row};
    const __u32 *found = bpf_map_lookup_elem(&node_ids, &key);
    if (found)
        return (int)*found;
    __u32 index = next_index(&control.last_node);
    struct pd_node *node = node_at(index);
    if (!node)
        return 0;
    node->key.parent = parent;
    ORDER();
    node->key.row = row;
    /* After a race two nodes have one path, and the collectors add them up. */
    bpf_map_update_elem(&node_ids, &key, &index, BPF_NOEXIST);
    return (int)index;
}

static __always_inline void node_record(__u32 index, __u64 duration_ns, __u64 child_ns)
{
    struct pd_node *node = index ? node_at(index) : NULL;
    if (!node) {
        lose(PD_LOST_TREE_PATHS);
        return;
    }
    ADD(node->total_ns, duration_ns);
    if (child_ns)
        ADD(node->child_ns, child_ns);
    ADD(node->calls, 1);
}

VERIFIED_ONCE int cell_create(const struct thread *thread, __u32 row)
{
    if (!thread)
        return 0;
    struct pd_cell_key key = {thread->tid, row};
    struct pd_cell fresh = {.pid = thread->pid};
    return bpf_map_update_elem(&cells, &key, &fresh, BPF_NOEXIST) == 0;
}

/* Counts a call that has ended on this thread: the only writer of its cells. A `duration_ns` of 0
 * stands for a call that did not complete. */
HOT void cell_record(const struct thread *thread, __u32 row, __u64 duration_ns, __u64 child_ns)
{
    struct pd_cell_key key = {thread->tid, row};
    struct pd_cell *cell = bpf_map_lookup_elem(&cells, &key);
    if (!cell && cell_create(thread, row))
        cell = bpf_map_lookup_elem(&cells, &key);
    if (!cell) {
        lose(PD_LOST_THREAD_ROWS);
        return;
    }
    cell->calls++;
    if (!duration_ns)
        return;
    cell->completed++;
    cell->total_ns += duration_ns;
    cell->child_ns += child_ns;
    if (duration_ns > cell->max_ns)
        cell->max_ns = duration_ns;
}
