#include "collectors/watcher/strands.h"

#include "collectors/kernel/watchpoints.h"
#include "collectors/target/processes.h"
#include "collectors/watcher/strand_proofs.h"

static uint64_t key_of(uint32_t exec_id, pid_t tid, uint64_t fiber)
{
    return hash_number(hash_number(0, exec_id), fiber ? fiber : (uint64_t)tid);
}

void strands_finish(struct watchpoints *watchpoints, struct strands *strands)
{
    table_each(entry, &strands->by_key)
        strand_finish(watchpoints, entry->value);
    table_finish_freeing(&strands->by_key);
}

struct strand *strands_find(const struct strands *strands, uint32_t exec_id, pid_t tid,
                            uint64_t fiber)
{
    return table_get(&strands->by_key, key_of(exec_id, tid, fiber));
}

struct strand *strands_get(struct strands *strands, const struct process *process, pid_t tid,
                           uint64_t fiber)
{
    struct strand *strand = strands_find(strands, process->exec_id, tid, fiber);
    if (strand)
        return strand;
    strand = xcalloc(1, sizeof *strand);
    *strand = (struct strand){
        .pid = process->pid, .tid = tid, .exec_id = process->exec_id, .fiber = fiber};
    table_put(&strands->by_key, key_of(process->exec_id, tid, fiber), strand);
    return strand;
}

/* A fiber that keeps running and is seen in the same frame again may be in a loop of short
 * calls or in one long one. Those wait their turn for a watchpoint, by being forgotten and seen
 * anew. */
static void watch_fiber(struct watcher_handles *handles, struct strands *strands,
                        struct strand *strand, const struct look *look)
{
    const struct strand_call *outermost = strand->calls.items;
    watchpoints_follow_fiber(handles, strand);
    if (!strand->calls.count || outermost->watchpoint || !outermost->seen_again ||
        look->still_since_ns < look->at_ns || outermost->taken.start_ns)
        return;
    bool is_free = strands->may_arm_fiber && strands->fiber_watchpoints < WATCHPOINTS_A_THREAD;
    strands->may_arm_fiber &= !is_free;
    if (is_free && watchpoints_assign_to_fiber(handles, strand))
        strands->fiber_watchpoints++;
    else
        strand_end_from(handles, strand, 0, ENDED_UNSEEN);
}

void strands_look(struct watcher_handles *handles, struct strands *strands, struct strand *strand,
                  const struct look *look)
{
    strand_look(handles, strand, look);
    if (strand->fiber)
        watch_fiber(handles, strands, strand, look);
    else
        watchpoints_assign(handles, strand);
}

void strands_settle(struct watcher_handles *handles, struct strands *strands)
{
    VEC(uint64_t) empty = {0};
    strands->fiber_watchpoints = 0;
    strands->may_arm_fiber = true;
    table_each(entry, &strands->by_key) {
        struct strand *strand = entry->value;
        strand_settle(handles, strand);
        const struct process *process = processes_get(handles->target, strand->pid);
        if (!process || process->exec_id != strand->exec_id)
            strand_end_from(handles, strand, 0, ENDED_WITH_STRAND);
        if (!strand->calls.count)
            vec_push(&empty, entry->key);
        else if (strand->fiber && strand->calls.items[0].watchpoint)
            strands->fiber_watchpoints++;
    }
    vec_each(key, &empty) {
        struct strand *strand = table_remove(&strands->by_key, *key);
        strand_finish(handles->watchpoints, strand);
        free(strand);
    }
    vec_finish(&empty);
}
