/* Adding to counts, histograms, the call tree and the figures by thread. */
#pragma once

#include "bpf/threads.bpf.h"

enum {
    SWAP_TRIES = 16
};

/* Each of the 64 runs of ones that start at bit 0, times this, has other top six bits. */
#define RUN_MULTIPLIER 0x03f79d71b4cb0a89ULL
#define RUN_INDEX(run) ((run)*RUN_MULTIPLIER >> 58)
#define RUN_1(bit) [RUN_INDEX(~0ULL >> (63 - (bit)))] = (bit)
#define RUN_4(bit) RUN_1(bit), RUN_1((bit) + 1), RUN_1((bit) + 2), RUN_1((bit) + 3)
#define RUN_16(bit) RUN_4(bit), RUN_4((bit) + 4), RUN_4((bit) + 8), RUN_4((bit) + 12)

static const __u8 run_ends[64] = {RUN_16(0), RUN_16(16), RUN_16(32), RUN_16(48)};

/* Without branches, each of which would double the verifier's work. `value` is not 0. */
HOT __u64 highest_bit(__u64 value)
{
#pragma unroll
    for (int width = 1; width < 64; width *= 2)
        value |= value >> width;
    return run_ends[RUN_INDEX(value)];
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
static __always_inline int figures_widen(struct pd_figures *sums, __u64 duration_ns, __u64 octave)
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

VERIFIED_ONCE int figures_widen_apart(struct pd_figures *sums, __u64 duration_ns, __u64 octave)
{
    return figures_widen(sums, duration_ns, octave);
}

/* Counts one completed call. False if it had to count as untimed. */
HOT bool figures_add(__u32 index, __u64 duration_ns, __u64 child_ns, __u64 nested_ns,
                     enum route route)
{
    struct pd_figures *sums = figures_at(index);
    if (RARELY(!sums))
        return false;
    __u64 octave = highest_bit(duration_ns | (PD_SUB_BUCKETS - 1)) - 4;
    __u64 bucket = duration_ns >> ((octave ? octave - 1 : 0) & 63);
    OPAQUE(octave);
    if (RARELY(octave >= PD_OCTAVES)) {
        octave = PD_OCTAVES - 1;
        bucket = PD_SUB_BUCKETS - 1;
    }
    __u32 *chunk_index = &sums->chunks[octave];
    __u32 known = *chunk_index;
    struct pd_chunk *chunk = MOSTLY(known) ? chunk_at(known) : NULL;
    if (RARELY(!chunk || duration_ns > sums->max_ns || ~duration_ns > sums->inverted_min_ns)) {
        if (route == INLINE)
            figures_widen_apart(sums, duration_ns, octave);
        else
            figures_widen(sums, duration_ns, octave);
        chunk = chunk_at(FRESH(*chunk_index));
    }
    if (RARELY(!chunk))
        return false;
    if (RARELY(child_ns))
        ADD(sums->child_ns, child_ns);
    if (RARELY(nested_ns))
        ADD(sums->nested_ns, nested_ns);
    ADD(sums->total_ns, duration_ns);
    /* The bucket comes last, so that a reader who has seen it sees extremes that include it. */
    ADD(chunk->counts[bucket % PD_SUB_BUCKETS], 1);
    return true;
}

VERIFIED_ONCE int figures_record(__u32 index, __u64 duration_ns, __u64 child_ns, __u64 nested_ns)
{
    return figures_add(index, duration_ns, child_ns, nested_ns, BY_CALL);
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
    struct pd_node *node = MOSTLY(index) ? node_at(index) : NULL;
    if (RARELY(!node)) {
        lose(PD_LOST_TREE_PATHS);
        return;
    }
    ADD(node->total_ns, duration_ns);
    if (RARELY(child_ns))
        ADD(node->child_ns, child_ns);
    ADD(node->calls, 1);
}

HOT struct pd_cell *cell_direct(__u64 key)
{
    struct pd_cell *cell = cell_direct_slot_at(pd_cell_direct_slot(key));
    return MOSTLY(cell && cell->key == key) ? cell : NULL;
}

/* For a cell that is not in its direct slot. NULL if there is no room. */
static __always_inline struct pd_cell *cell_find_or_create(__u64 key, __u32 pid)
{
    struct pd_cell *cell = bpf_map_lookup_elem(&cells, &key);
    if (cell)
        return cell;
    cell = cell_direct_slot_at(pd_cell_direct_slot(key));
    if (!cell || __sync_val_compare_and_swap(&cell->key, 0, key)) {
        const union blank *blank = blank_at(0);
        FRESH(control.has_hashed_cells) = 1;
        if (blank)
            bpf_map_update_elem(&cells, &key, blank, BPF_NOEXIST);
        cell = bpf_map_lookup_elem(&cells, &key);
    }
    if (cell) {
        cell->key = key;
        FRESH(cell->pid) = pid;
    }
    return cell;
}

HOT void cell_add(struct pd_cell *cell, __u64 duration_ns, __u64 child_ns)
{
    cell->calls++;
    if (!duration_ns)
        return;
    cell->completed++;
    cell->total_ns += duration_ns;
    cell->child_ns += child_ns;
    if (RARELY(duration_ns > cell->max_ns))
        cell->max_ns = duration_ns;
}

/* Counts a call that has ended on this thread: the only writer of its cells. A `duration_ns` of 0
 * stands for a call that did not complete. */
VERIFIED_ONCE int cell_record(const struct thread *thread, __u32 row, __u64 duration_ns,
                              __u64 child_ns)
{
    if (!thread)
        return 0;
    __u64 key = pd_cell_key(thread->tid, row);
    struct pd_cell *cell = cell_direct(key);
    if (!cell)
        cell = cell_find_or_create(key, thread->pid);
    if (cell)
        cell_add(cell, duration_ns, child_ns);
    else
        lose(PD_LOST_THREAD_ROWS);
    return 0;
}

/* Counts a call or an event of a row that is not counting, if this is a counting turn. */
VERIFIED_ONCE int cell_pass(struct thread *thread, __u32 row)
{
    if (!thread || !control.guard.counting_turn)
        return 0;
    __u64 key = pd_cell_key(thread->tid, row);
    struct pd_cell *cell = cell_direct(key);
    if (!cell)
        cell = cell_find_or_create(key, thread->pid);
    if (cell)
        cell->passed++;
    thread->budget.passed++;
    return 0;
}
