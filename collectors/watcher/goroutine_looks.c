#include "collectors/watcher/goroutine_looks.h"

#include "base/clock.h"
#include "collectors/engine.h"
#include "collectors/watcher/goroutine_scan.h"

enum {
    /* Goroutines that keep waking are unwound in turn, so many a scan, in case one never returns.
     */
    RESTLESS_A_SCAN = 32,
};

struct process_scan {
    pid_t pid;
    struct goroutine_scan scan;
    size_t next_restless;
};

static void scan_destroy(struct process_scan *scan)
{
    goroutine_scan_finish(&scan->scan);
    free(scan);
}

void goroutine_looks_finish(struct goroutine_looks *looks)
{
    table_each(entry, &looks->by_token)
        scan_destroy(entry->value);
    table_finish(&looks->by_token);
}

static void look_at(struct engine *engine, struct strands *strands, const struct process *process,
                    const struct scanned_goroutine *goroutine, int64_t at_ns)
{
    struct raw_frame frames[GOROUTINE_MAX_FRAMES];
    struct look look = {
        .process = process,
        .frames = frames,
        .count = goroutine_unwind(engine->unwinder, process->space, process->anchor_tid,
                                  goroutine->address, &goroutine->head, frames),
        .state = "sleeping",
        .at_ns = at_ns,
        .still_since_ns = goroutine->still_since_ns,
        .previous_ns = goroutine->previous_ns,
    };
    /* Without a stack it has ended; with one that cannot be unwound, it is running again. */
    if (!look.count && goroutine->head.stack_high)
        return;
    look.complete =
        !look.count || (look.count < GOROUTINE_MAX_FRAMES && !frames[look.count - 1].guessed);
    struct strand *strand = strands_get(strands, process, process->pid, goroutine->address);
    strand->stack_top = goroutine->head.stack_high;
    strands_look(engine, strands, strand, &look);
}

static void review(struct engine *engine, struct strands *strands, const struct process *process,
                   struct process_scan *own)
{
    struct goroutine_scan *scan = &own->scan;
    size_t restless = 0;
    size_t first = own->next_restless;
    for (size_t step = 0; step < scan->all.count; step++) {
        size_t index = (first + step) % scan->all.count;
        struct scanned_goroutine *goroutine = &scan->all.items[index];
        if (!goroutine->fingerprint)
            continue;
        bool is_still = goroutine_scan_is_still(scan, goroutine);
        struct strand *strand = strands_find(strands, process->token, 0, goroutine->address);
        bool lacks_stack =
            strand && strand->calls.count && !strand->calls.items[0].whereabouts.arena;
        if (is_still && goroutine->has_been_looked_at && !lacks_stack) {
            if (strand)
                strand_prove_still(strand, goroutine->still_since_ns, scan->at_ns);
            continue;
        }
        if (!is_still && !strand) {
            if (restless++ >= RESTLESS_A_SCAN)
                continue;
            own->next_restless = index + 1;
        }
        if (!is_still)
            goroutine->still_since_ns = MAX(goroutine->still_since_ns, scan->at_ns);
        look_at(engine, strands, process, goroutine, MAX(goroutine->still_since_ns, scan->at_ns));
        goroutine->has_been_looked_at = is_still;
    }
}

static void forget_ended(struct engine *engine, struct goroutine_looks *looks)
{
    VEC(uint64_t) ended = {0};
    table_each(entry, &looks->by_token) {
        const struct process *process =
            processes_get(engine, ((struct process_scan *)entry->value)->pid);
        if (!process || process->token != entry->key)
            vec_push(&ended, entry->key);
    }
    vec_each(token, &ended)
        scan_destroy(table_remove(&looks->by_token, *token));
    vec_finish(&ended);
}

void goroutine_looks_scan(struct engine *engine, struct goroutine_looks *looks)
{
    forget_ended(engine, looks);
    vec_each(each, &engine->processes.all) {
        const struct process *process = *each;
        if (!process->space || !process->space->has_managed_runtime)
            continue;
        struct process_scan *own = table_get(&looks->by_token, process->token);
        if (!own) {
            own = xcalloc(1, sizeof *own);
            own->pid = process->pid;
            own->scan.list_address = goroutines_list_address(process->space);
            table_put(&looks->by_token, process->token, own);
        }
        goroutine_scan_run(&own->scan, process->anchor_tid);
    }
}

void goroutine_looks_run(struct engine *engine, struct goroutine_looks *looks)
{
    goroutine_looks_scan(engine, looks);
    table_each(entry, &looks->by_token) {
        struct process_scan *own = entry->value;
        const struct process *process = processes_get(engine, own->pid);
        if (process->space)
            review(engine, looks->strands, process, own);
    }
}
