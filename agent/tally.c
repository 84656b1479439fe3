#include "agent/tally.h"

#include "agent/pools.h"
#include "agent/values.h"

#include <string.h>

enum {
    BUSY_CELL_CALLS = 1024,
    /* Shorter slow calls get only half of the places, so that a burst of them leaves room. */
    LONG_CALL_NS = 100000,
};

void call_copy(struct recorded_call *to, const struct recorded_call *from)
{
    size_t skipped = sizeof from->start_ns;
    size_t bytes = from->bytes;
    if (bytes > skipped && bytes <= sizeof *from)
        memcpy((char *)to + skipped, (const char *)from + skipped, bytes - skipped);
}

uint32_t tally_node(struct recording *recording, uint32_t parent, uint32_t row)
{
    if (parent == RECORDING_LOST_NODE)
        return parent;
    uint64_t key = pool_key((uint64_t)parent << 32, row);
    uint32_t node = pool_find(POOL(recording, node), key);
    if (!node && (node = pool_take(&recording->last_node, RECORDING_NODES))) {
        recording->nodes[node] = (struct recorded_node){.parent = parent, .row = row};
        pool_publish(POOL(recording, node), node, key);
    }
    return node ? node : RECORDING_LOST_NODE;
}

uint32_t tally_failure(struct recording *recording, uint32_t row, const uint64_t type[2])
{
    uint64_t key = pool_key(pool_key((uint64_t)row << 32, type[1]), type[0]);
    uint32_t failure = pool_find(POOL(recording, failure), key);
    if (!failure && (failure = pool_take(&recording->last_failure, RECORDING_FAILURES))) {
        recording->failures[failure] =
            (struct recorded_failure){.row = row, .type = {type[0], type[1]}};
        pool_publish(POOL(recording, failure), failure, key);
    }
    return failure;
}

/* NULL if there is no room. */
static struct recorded_cell *cell_of(struct recording *recording, const struct recorded_call *call,
                                     uint32_t lane)
{
    if (lane >= RECORDING_LANES)
        return NULL;
    uint64_t callers = 0;
    for (size_t i = 0; i < RECORDING_CALLERS; i++)
        callers = callers * 1000003 + call->callers[i];
    uint64_t key = pool_key(
        pool_key(0, (uint64_t)lane << 48 | (uint64_t)call->node << 24 | call->row), callers);
    uint32_t cell = pool_find(POOL(recording, cell), key);
    if (!cell && (cell = pool_take(&recording->last_cell, RECORDING_CELLS))) {
        recording->cells[cell] =
            (struct recorded_cell){.lane = lane, .row = call->row, .node = call->node};
        memcpy(recording->cells[cell].callers, call->callers, sizeof call->callers);
        pool_publish(POOL(recording, cell), cell, key);
    }
    return cell ? &recording->cells[cell] : NULL;
}

/* NULL if there is no room. */
static struct recorded_figures *split_of(struct recording *recording,
                                         const struct recorded_capture *capture,
                                         const struct recorded_call *call)
{
    size_t field = capture->by_field % RECORDING_FIELDS;
    struct value_source value = values_get(capture, field, &call->values);
    uint16_t read = call->values.read >> field & 1, cut = call->values.cut >> field & 1;
    uint64_t key = values_hash(pool_key(0, (uint64_t)call->row << 2 | read << 1 | cut), value);
    struct recorded_row *row = row_at(recording, call->row);
    uint32_t index = pool_find(POOL(recording, split), key);
    if (!index && row->split_count < RECORDING_ROW_SPLITS &&
        (index = pool_take(&recording->last_split, RECORDING_SPLITS))) {
        struct recorded_split *split = &recording->splits[index];
        split->number = value.number;
        split->row = call->row;
        split->read = read;
        split->cut = cut;
        if (value.text)
            memcpy(split->text, value.text, value.text_bytes);
        RECORDED_ADD(row->split_count, 1);
        pool_publish(POOL(recording, split), index, key);
    }
    return index ? &recording->splits[index].figures : NULL;
}

/* The cell's own figures, or NULL. */
static struct recorded_figures *shard_of(struct recording *recording, struct recorded_cell *cell)
{
    if (cell->calls == BUSY_CELL_CALLS && !cell->shard &&
        (cell->shard = pool_take(&recording->last_shard, RECORDING_SHARDS))) {
        recording->shards[cell->shard % RECORDING_SHARDS].row = cell->row;
        RECORDED_STORE(recording->shards[cell->shard % RECORDING_SHARDS].key, cell->key);
    }
    return cell->shard ? &recording->shards[cell->shard % RECORDING_SHARDS].figures : NULL;
}

static void raise_to(uint64_t *place, uint64_t value)
{
    for (uint64_t seen; (seen = RECORDED_LOAD(*place)) < value;)
        if (RECORDED_SWAP(*place, seen, value))
            return;
}

/* A locked instruction costs as much as the rest of a call's counting. */
static inline void add(uint64_t *place, uint64_t amount, bool is_own)
{
    if (is_own)
        RECORDED_STORE(*place, *place + amount);
    else
        RECORDED_ADD(*place, amount);
}

static inline void figures_add(struct recording *recording, struct recorded_figures *figures,
                               const struct recorded_call *call, bool is_own)
{
    uint64_t longest_ns = ((uint64_t)RECORDING_SUB_BUCKETS << (RECORDING_OCTAVES - 1)) - 1;
    uint64_t ns = call->duration_ns < longest_ns ? call->duration_ns : longest_ns;
    unsigned octave = ns < RECORDING_SUB_BUCKETS ? 0 : 59 - (unsigned)__builtin_clzll(ns);
    if (!RECORDED_LOAD(figures->chunks[octave]))
        RECORDED_SWAP(figures->chunks[octave], 0,
                      pool_take(&recording->last_chunk, RECORDING_CHUNKS));
    uint32_t chunk = figures->chunks[octave] % RECORDING_CHUNKS;
    if (!chunk) {
        RECORDED_ADD(recording->lost[RECORDING_LOST_HISTOGRAM], 1);
        RECORDED_ADD(figures->untimed, 1);
        return;
    }
    raise_to(&figures->max_ns, ns);
    raise_to(&figures->inverted_min_ns, ~ns);
    if (call->child_ns)
        add(&figures->child_ns, call->child_ns, is_own);
    add(&figures->total_ns, ns, is_own);
    add(&recording->chunks[chunk].counts[(ns >> (octave ? octave - 1 : 0)) % RECORDING_SUB_BUCKETS],
        1, is_own);
}

static void cell_add(struct recorded_cell *cell, const struct recorded_call *call)
{
    cell->calls++;
    if (call->flags & RECORDED_FAILED)
        return;
    cell->completed++;
    cell->total_ns += call->duration_ns;
    cell->child_ns += call->child_ns;
    cell->max_ns = cell->max_ns > call->duration_ns ? cell->max_ns : call->duration_ns;
}

/* Threads that do this at once can only leave the floor too low, which loses no slow call. */
static void raise_floor(struct recorded_row *row, uint64_t duration_ns)
{
    size_t least = 0;
    for (size_t i = 1; i < RECORDING_SLOWEST; i++)
        least = row->slowest_ns[i] < row->slowest_ns[least] ? i : least;
    row->slowest_ns[least] = duration_ns;
    uint64_t floor_ns = duration_ns;
    for (size_t i = 0; i < RECORDING_SLOWEST; i++)
        floor_ns = row->slowest_ns[i] < floor_ns ? row->slowest_ns[i] : floor_ns;
    row->floor_ns = floor_ns;
}

static void stack_copy(struct recorded_stack *stack, const struct thread_place *place)
{
    uint64_t from = (uintptr_t)(place->frame + 2);
    uint64_t size = place->stack_top > from ? place->stack_top - from : 0;
    stack->size = size = size < sizeof stack->bytes ? size : sizeof stack->bytes;
    if (!size)
        return;
    stack->frame_pointer = place->frame[0];
    stack->pc = place->frame[1];
    stack->stack_pointer = from;
    memcpy(stack->bytes, place->frame + 2, size);
}

static void send_slow(struct recording *recording, const struct recorded_call *call,
                      const struct thread_place *place)
{
    raise_floor(row_at(recording, call->row), call->duration_ns);
    size_t step = call->duration_ns < LONG_CALL_NS ? 2 : 1;
    for (size_t i = 0; i < RECORDING_SLOW_CALLS; i += step) {
        if (recording->slow_states[i] != RECORDED_MAIL_FREE ||
            !RECORDED_SWAP(recording->slow_states[i], RECORDED_MAIL_FREE, RECORDED_MAIL_WRITING))
            continue;
        call_copy(&recording->slow_calls[i], call);
        recording->slow_calls[i].start_ns = call->start_ns;
        if (i < RECORDING_STACKS)
            stack_copy(&recording->stacks[i], place);
        RECORDED_STORE(recording->slow_states[i], RECORDED_MAIL_READY);
        return;
    }
    RECORDED_ADD(recording->lost[RECORDING_LOST_SLOW], 1);
}

static void send_to_log(struct recording *recording, const struct recorded_call *call)
{
    uint64_t position = 0;
    do {
        uint64_t read = RECORDED_LOAD(recording->log_read);
        position = RECORDED_LOAD(recording->log_written);
        if (position - read >= RECORDING_LOG_CALLS) {
            RECORDED_ADD(recording->lost[RECORDING_LOST_LOG], 1);
            return;
        }
    } while (!RECORDED_SWAP(recording->log_written, position, position + 1));
    struct recorded_log_call *entry = &recording->log[position % RECORDING_LOG_CALLS];
    call_copy(&entry->call, call);
    entry->call.start_ns = call->start_ns;
    RECORDED_STORE(entry->position, position + 1);
}

void tally_call(struct recording *recording, struct recorded_call *call,
                const struct thread_place *place)
{
    struct recorded_row *row = row_at(recording, call->row);
    const struct recorded_capture *capture = capture_of(recording, call->row);
    if (call->flags & RECORDED_UNCOUNTED)
        return;
    if (capture && capture->tests_result && !values_pass(capture, &call->values)) {
        RECORDED_ADD(row->filtered, 1);
        return;
    }
    call->child_ns = call->child_ns < call->duration_ns ? call->child_ns : call->duration_ns;
    struct recorded_cell *cell = cell_of(recording, call, place->lane);
    if (cell)
        cell_add(cell, call);
    else
        RECORDED_ADD(recording->lost[RECORDING_LOST_CELLS], 1);
    if (call->node == RECORDING_LOST_NODE && cell)
        RECORDED_ADD(recording->lost[RECORDING_LOST_PATHS], 1);

    bool is_split = capture && capture->is_split;
    struct recorded_figures *own = cell && !is_split ? shard_of(recording, cell) : NULL;
    struct recorded_figures *figures = is_split ? split_of(recording, capture, call) : own;
    figures = figures ? figures : &row->figures;
    if (call->flags & RECORDED_FAILED) {
        RECORDED_ADD(figures->abandoned, 1);
        RECORDED_ADD(recording->failures[call->failure % RECORDING_FAILURES].count, 1);
        return;
    }
    figures_add(recording, figures, call, own != NULL);
    if (call->duration_ns > row->floor_ns)
        send_slow(recording, call, place);
    if (call->duration_ns >= recording->log_above_ns && !(call->flags & RECORDED_SPAN))
        send_to_log(recording, call);
}

void tally_step(struct recording *recording, const struct recorded_call *span, bool is_timed)
{
    const struct recorded_call step = {.duration_ns = span->span.step_ns,
                                       .child_ns = span->duration_ns};
    if (is_timed)
        figures_add(recording, &row_at(recording, span->row + span->span.point)->figures, &step,
                    false);
    if (span->duration_ns >= recording->log_above_ns)
        send_to_log(recording, span);
}

void tally_untimed(struct recording *recording, const struct recorded_call *call)
{
    const struct recorded_capture *capture = capture_of(recording, call->row);
    if (call->flags & RECORDED_UNCOUNTED || (capture && capture->tests_result))
        return;
    struct recorded_figures *figures =
        capture && capture->is_split ? split_of(recording, capture, call) : NULL;
    RECORDED_ADD((figures ? figures : &row_at(recording, call->row)->figures)->untimed, 1);
}
