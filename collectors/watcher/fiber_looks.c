#include "collectors/watcher/fiber_looks.h"

#include "base/clock.h"
#include "collectors/runtimes/fibers.h"
#include "collectors/target/processes.h"
#include "collectors/watcher/fiber_scan.h"
#include "collectors/watcher/strand_proofs.h"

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

static void look_at(struct watcher_handles *handles, struct strands *strands,
                    const struct process *process, const struct scanned_fiber *fiber, int64_t at_ns)
{
    struct raw_frame frames[FIBER_MAX_FRAMES];
    struct look look = {
        .process = process,
        .frames = frames,
        .count =
            fiber_unwind(handles->target->unwinder, process, fiber->address, &fiber->head, frames),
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
    strands_look(handles, strands, strand, &look);
}

static void review(struct watcher_handles *handles, struct strands *strands,
                   const struct process *process, struct process_scan *own)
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
        look_at(handles, strands, process, fiber, MAX(fiber->still_since_ns, scan->at_ns));
        fiber->has_been_looked_at = is_still;
    }
}

static void forget_ended(struct watcher_handles *handles, struct fiber_looks *looks)
{
    VEC(uint64_t) ended = {0};
    table_each(entry, &looks->by_exec_id) {
        const struct process *process =
            processes_get(handles->target, ((struct process_scan *)entry->value)->pid);
        if (!process || process->exec_id != entry->key)
            vec_push(&ended, entry->key);
    }
    vec_each(exec_id, &ended)
        scan_destroy(table_remove(&looks->by_exec_id, *exec_id));
    vec_finish(&ended);
}

void fiber_looks_scan(struct watcher_handles *handles, struct fiber_looks *looks)
{
    forget_ended(handles, looks);
    vec_each(each, &handles->target->processes.all) {
        const struct process *process = *each;
        const struct fiber_support *support = fibers_of(process);
        if (!support)
            continue;
        struct process_scan *own = table_get(&looks->by_exec_id, process->exec_id);
        if (!own) {
            own = xcalloc(1, sizeof *own);
            own->pid = process->pid;
            own->scan.support = support;
            own->scan.list_address = support->find_list(process->space);
            table_put(&looks->by_exec_id, process->exec_id, own);
        }
        fiber_scan_run(&own->scan, process->anchor_tid);
    }
}

void fiber_looks_run(struct watcher_handles *handles, struct fiber_looks *looks)
{
    fiber_looks_scan(handles, looks);
    table_each(entry, &looks->by_exec_id) {
        struct process_scan *own = entry->value;
        const struct process *process = processes_get(handles->target, own->pid);
        if (process->space)
            review(handles, looks->strands, process, own);
    }
}
