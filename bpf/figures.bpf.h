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

/* Counts one completed call. Without room for its bucket it counts as untimed, and gives 0. */
VERIFIED_ONCE int figures_record(__u32 index, __u64 duration_ns, __u64 child_ns, __u64 nested_ns)
{
    struct pd_figures *sums = figures_at(index);
    if (!sums)
        return 0;
    __u64 octave = 0;
    __u64 bucket = duration_ns;
    if (duration_ns >= PD_SUB_BUCKETS) {
        octave = highest_bit(duration_ns) - 4;
        bucket = duration_ns >> ((octave - 1) & 63);
    }
    OPAQUE(octave);
    if (octave >= PD_OCTAVES) {
        octave = PD_OCTAVES - 1;
        bucket = PD_SUB_BUCKETS - 1;
    }
    __u32 *chunk_index = &sums->chunks[octave];
    if (!*chunk_index)
        __sync_val_compare_and_swap(chunk_index, 0, next_index(&control.last_chunk));
    struct pd_chunk *chunk = chunk_at(FRESH(*chunk_index));
    if (!chunk) {
        lose(PD_LOST_HISTOGRAM);
        ADD(sums->untimed, 1);
        return 0;
    }
    /* The bucket comes last, so that a reader who has seen it sees extremes that include it. */
    if (duration_ns > sums->max_ns)
        raise_to(&sums->max_ns, duration_ns);
    if (~duration_ns > sums->inverted_min_ns)
        raise_to(&sums->inverted_min_ns, ~duration_ns);
    if (child_ns)
        ADD(sums->child_ns, child_ns);
    if (nested_ns)
        ADD(sums->nested_ns, nested_ns);
    ADD(sums->total_ns, duration_ns);
    ADD(chunk->counts[bucket % PD_SUB_BUCKETS], 1);
    return 1;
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

/* Counts a call that has ended on this thread: the only writer of its cells. A `duration_ns` of 0
 * stands for a call that did not complete. */
VERIFIED_ONCE int cell_record(const struct thread *thread, __u32 row, __u64 duration_ns,
                              __u64 child_ns)
{
    if (!thread)
        return 0;
    struct pd_cell_key key = {thread->tid, row};
    struct pd_cell *cell = bpf_map_lookup_elem(&cells, &key);
    if (!cell) {
        struct pd_cell fresh = {.pid = thread->pid};
        bpf_map_update_elem(&cells, &key, &fresh, BPF_NOEXIST);
        cell = bpf_map_lookup_elem(&cells, &key);
    }
    if (!cell) {
        lose(PD_LOST_THREAD_ROWS);
        return 0;
    }
    cell->calls++;
    if (!duration_ns)
        return 0;
    cell->completed++;
    cell->total_ns += duration_ns;
    cell->child_ns += child_ns;
    if (duration_ns > cell->max_ns)
        cell->max_ns = duration_ns;
    return 0;
}
