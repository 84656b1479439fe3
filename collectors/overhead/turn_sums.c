#include "collectors/overhead/turn_sums.h"

#include "base/clock.h"
#include "collectors/maps/cells.h"
#include "collectors/target/threads.h"

#include <math.h>

#define LATELY_NS NS_PER_S
#define GAP_DECAY 0.85
/* A turn that cost less had next to no calls. */
#define LEAST_TURN_COST_NS NS_PER_MS

void counted_add(struct counted *sum, double decay, const struct counted *more)
{
    *sum = (struct counted){
        sum->calls * decay + more->calls,
        sum->cpu_ns * decay + more->cpu_ns,
        sum->cost_ns * decay + more->cost_ns,
        sum->io_bytes * decay + more->io_bytes,
        sum->steps_with_io * decay + more->steps_with_io,
    };
}

void turn_sums_finish(struct turn_sums *sums)
{
    table_finish_freeing(&sums->threads);
    table_finish_freeing(&sums->cells);
}

void turn_sums_forget_counting(struct turn_sums *sums)
{
    table_each(entry, &sums->threads)
        ((struct thread_sums *)entry->value)->counted = (struct counted){0};
    table_each(entry, &sums->cells)
        ((struct cell_sums *)entry->value)->passed = 0;
    sums->length_ns = sums->cost_ns = 0;
}

static void add_to_lately(struct thread_sums *thread, const struct pd_thread_usage *now)
{
    const struct pd_thread_usage *before = &thread->latest;
    double length_ns = (double)(now->at_ns - before->at_ns);
    double fading = exp(-length_ns / LATELY_NS);
    thread->lately.length_ns = thread->lately.length_ns * fading + length_ns;
    thread->lately.waiting_ns =
        thread->lately.waiting_ns * fading + (double)(now->waiting_ns - before->waiting_ns);
    thread->lately.cpu_ns = thread->lately.cpu_ns * fading + (double)(now->cpu_ns - before->cpu_ns);
    thread->lately.cost_ns =
        thread->lately.cost_ns * fading + (double)(now->cost_ns - before->cost_ns);
}

struct crowding turn_sums_crowding(const struct turn_sums *sums)
{
    struct crowding sum = {0};
    double weights = 0;
    table_each(entry, &sums->threads) {
        const struct thread_sums *thread = entry->value;
        double weight = thread->lately.cost_ns;
        double runnable_ns = thread->lately.cpu_ns + thread->lately.waiting_ns;
        if (thread->lately.cpu_ns <= 0 || thread->lately.length_ns <= 0)
            continue;
        sum.stretch += weight * runnable_ns / thread->lately.cpu_ns;
        sum.demand += weight * runnable_ns / thread->lately.length_ns;
        weights += weight;
    }
    if (weights <= 0)
        return (struct crowding){.stretch = 1};
    return (struct crowding){sum.stretch / weights, sum.demand / weights};
}

void turn_sums_add_usage(struct turn_sums *sums, pid_t tid, const struct pd_thread_usage *usage)
{
    if (!usage->cost_ns)
        return;
    struct thread_sums *thread = table_get(&sums->threads, (uint64_t)tid);
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        table_put(&sums->threads, (uint64_t)tid, thread);
    }
    /* A first sample, or one of a new thread with an old one's id. */
    if (!thread->latest.cost_ns || usage->cost_ns < thread->latest.cost_ns)
        *thread = (struct thread_sums){.latest = *usage, .taken = *usage};
    const struct pd_counted *now = &usage->counted;
    const struct pd_counted *before = &thread->latest.counted;
    counted_add(&thread->counted, 1,
                &(struct counted){
                    (double)(now->calls - before->calls),
                    (double)(now->cpu_ns - before->cpu_ns),
                    (double)(now->cost_ns - before->cost_ns),
                    (double)(now->io_bytes - before->io_bytes),
                    (double)(now->steps_with_io - before->steps_with_io),
                });
    if (usage->gaps > thread->latest.gaps)
        thread->gap_share += (1 - GAP_DECAY) * (double)(usage->gaps - thread->latest.gaps);
    add_to_lately(thread, usage);
    thread->latest = *usage;
}

struct reading {
    struct live_rows *live_rows;
    struct turn_sums *sums;
    bool all_rows;
};

static bool on_cell(void *context, pid_t tid, uint32_t row_id, const struct pd_cell *cell)
{
    const struct reading *reading = context;
    struct live_row *row = live_rows_get(reading->live_rows, row_id);
    if (!row || (row->state != ROW_SAMPLED && !reading->all_rows))
        return true;
    struct cell_sums *own = table_get(&reading->sums->cells, cell->key);
    if (!own) {
        own = xcalloc(1, sizeof *own);
        *own = (struct cell_sums){.tid = tid, .row = row};
        table_put(&reading->sums->cells, cell->key, own);
    }
    own->found.passed += cell->passed;
    own->found.timed += cell->calls;
    return true;
}

/* The kernel's count starts again if a thread's id is reused. */
static uint64_t growth(uint64_t now, uint64_t before)
{
    return now >= before ? now - before : now;
}

static void read_cells(struct live_rows *live_rows, struct turn_sums *sums, bool all_rows)
{
    cells_each(live_rows->maps, on_cell, &(struct reading){live_rows, sums, all_rows});
    VEC(uint64_t) gone = {0};
    table_each(entry, &sums->cells) {
        struct cell_sums *cell = entry->value;
        uint64_t passed = growth(cell->found.passed, cell->total.passed);
        cell->new_passed += passed;
        cell->turn_passed += passed;
        cell->timed += (double)growth(cell->found.timed, cell->total.timed);
        if (!cell->found.passed && !cell->found.timed && !cell->turn_passed &&
            cell->passed + cell->timed < 1)
            vec_push(&gone, entry->key);
        cell->total = cell->found;
        cell->found.passed = cell->found.timed = 0;
    }
    vec_each(key, &gone)
        free(table_remove(&sums->cells, *key));
    vec_finish(&gone);
}

void turn_sums_forget_all(struct live_rows *live_rows, struct turn_sums *sums)
{
    /* A row that is about to be sampled must not have its calls so far taken for those of a turn.
     */
    read_cells(live_rows, sums, true);
    turn_sums_forget_counting(sums);
    table_finish_freeing(&sums->threads);
    table_each(entry, &sums->cells) {
        struct cell_sums *cell = entry->value;
        cell->timed = 0;
        cell->new_passed = cell->turn_passed = 0;
    }
}

void turn_sums_read_so_far(struct live_rows *live_rows, struct turn_sums *sums)
{
    read_cells(live_rows, sums, false);
}

/* A turn without calls says nothing of the work between them, nor of their mix. */
void turn_sums_add_turn(struct live_rows *live_rows, struct turn_sums *sums, enum turn_phase phase,
                        int64_t length_ns, int64_t cost_ns)
{
    double decay = cost_ns >= LEAST_TURN_COST_NS ? TURN_DECAY : 1;
    table_each(entry, &sums->cells) {
        struct cell_sums *cell = entry->value;
        cell->timed *= phase == TURN_TIMING ? decay : 1;
        cell->passed *= phase == TURN_COUNTING ? TURN_DECAY : 1;
    }
    read_cells(live_rows, sums, false);
    table_each(entry, &sums->cells) {
        struct cell_sums *cell = entry->value;
        cell->passed += (double)cell->turn_passed;
        cell->turn_passed = 0;
    }
    table_each(entry, &sums->threads)
        ((struct thread_sums *)entry->value)->gap_share *= GAP_DECAY;
    if (phase != TURN_COUNTING)
        return;
    table_each(entry, &sums->threads)
        counted_add(&((struct thread_sums *)entry->value)->counted, decay, &(struct counted){0});
    sums->length_ns = sums->length_ns * TURN_DECAY + (double)length_ns;
    sums->cost_ns = sums->cost_ns * TURN_DECAY + (double)cost_ns;
}

struct work turn_sums_take_work(struct thread_sums *thread)
{
    const struct pd_thread_usage *now = &thread->latest;
    const struct pd_thread_usage *before = &thread->taken;
    double cpu_ns =
        (double)(now->cpu_ns - before->cpu_ns) - (double)(now->cost_ns - before->cost_ns);
    struct work work = {MAX(cpu_ns, 0), (double)(now->io_bytes - before->io_bytes)};
    thread->taken = thread->latest;
    return work;
}

bool turn_sums_prune(struct live_rows *live_rows, struct turn_sums *sums)
{
    VEC(uint64_t) ended = {0};
    table_each(entry, &sums->threads)
        if (!threads_name(live_rows->target, (pid_t)entry->key)[0])
            vec_push(&ended, entry->key);
    vec_each(tid, &ended)
        free(table_remove(&sums->threads, *tid));
    bool any = ended.count > 0;
    vec_finish(&ended);
    return any;
}
