#include "collectors/watcher/fiber_looks.h"

#include "base/clock.h"
#include "collectors/session/engine.h"
#include "collectors/watcher/fiber_scan.h"

enum {
    /* Fibers that keep waking are unwound in turn, so many a scan, in case one never returns.
     */
    RESTLESS_A_SCAN = 32,
};

struct process_scan {
    pid_t pid;
    struct fiber_scan scan;
    size_t next_restless;
};

static void scan_destroy(struct process_scan *scan)
{
    fiber_scan_finish(&scan->scan);
    free(scan);
}

void fiber_looks_finish(struct fiber_looks *looks)
{
    table_each(entry, &looks->by_exec_id)
        scan_destroy(entry->value);
    table_finish(&looks->by_exec_id);
}

static void look_at(struct engine *engine, struct strands *strands, const struct process *process,
                    const struct scanned_fiber *fiber, int64_t at_ns)
{
    struct raw_frame frames[FIBER_MAX_FRAMES];
    struct look look = {
        .process = process,
        .frames = frames,
        .count = fiber_unwind(engine->unwinder, process->space, process->anchor_tid, fiber->address,
                              &fiber->head, frames),
        .state = "sleeping",
        .at_ns = at_ns,
        .still_since_ns = fiber->still_since_ns,
        .previous_ns = fiber->previous_ns,
    };
    /* Without a stack it has ended; with one that cannot be unwound, it is running again. */
    if (!look.count && fiber->head.stack_high)
        return;
    look.complete =
        !look.count || (look.count < FIBER_MAX_FRAMES && !frames[look.count - 1].guessed);
    struct strand *strand = strands_get(strands, process, process->pid, fiber->address);
    strand->stack_top = fiber->head.stack_high;
    strands_look(engine, strands, strand, &look);
}

static void review(struct engine *engine, struct strands *strands, const struct process *process,
                   struct process_scan *own)
{
    struct fiber_scan *scan = &own->scan;
    size_t restless = 0;
    size_t first = own->next_restless;
    for (size_t step = 0; step < scan->all.count; step++) {
        size_t index = (first + step) % scan->all.count;
        struct scanned_fiber *fiber = &scan->all.items[index];
        if (!fiber->fingerprint)
            continue;
        bool is_still = fiber_scan_is_still(scan, fiber);
        struct strand *strand = strands_find(strands, process->exec_id, 0, fiber->address);
        bool lacks_stack =
            strand && strand->calls.count && !strand->calls.items[0].last_stack.arena;
        if (is_still && fiber->has_been_looked_at && !lacks_stack) {
            if (strand)
                strand_prove_still(strand, fiber->still_since_ns, scan->at_ns);
            continue;
        }
        if (!is_still && !strand) {
            if (restless++ >= RESTLESS_A_SCAN)
                continue;
            own->next_restless = index + 1;
        }
        if (!is_still)
            fiber->still_since_ns = MAX(fiber->still_since_ns, scan->at_ns);
        look_at(engine, strands, process, fiber, MAX(fiber->still_since_ns, scan->at_ns));
        fiber->has_been_looked_at = is_still;
    }
}

static void forget_ended(struct engine *engine, struct fiber_looks *looks)
{
    VEC(uint64_t) ended = {0};
    table_each(entry, &looks->by_exec_id) {
        const struct process *process =
            processes_get(engine, ((struct process_scan *)entry->value)->pid);
        if (!process || process->exec_id != entry->key)
            vec_push(&ended, entry->key);
    }
    vec_each(exec_id, &ended)
        scan_destroy(table_remove(&looks->by_exec_id, *exec_id));
    vec_finish(&ended);
}

void fiber_looks_scan(struct engine *engine, struct fiber_looks *looks)
{
    forget_ended(engine, looks);
    vec_each(each, &engine->processes.all) {
        const struct process *process = *each;
        if (!process->space || !process->space->has_managed_runtime)
            continue;
        struct process_scan *own = table_get(&looks->by_exec_id, process->exec_id);
        if (!own) {
            own = xcalloc(1, sizeof *own);
            own->pid = process->pid;
            own->scan.list_address = fibers_list_address(process->space);
            table_put(&looks->by_exec_id, process->exec_id, own);
        }
        fiber_scan_run(&own->scan, process->anchor_tid);
    }
}

void fiber_looks_run(struct engine *engine, struct fiber_looks *looks)
{
    fiber_looks_scan(engine, looks);
    table_each(entry, &looks->by_exec_id) {
        struct process_scan *own = entry->value;
        const struct process *process = processes_get(engine, own->pid);
        if (process->space)
            review(engine, looks->strands, process, own);
    }
}
