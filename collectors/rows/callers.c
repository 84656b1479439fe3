#include "collectors/rows/callers.h"

#include "collectors/maps/lookups.h"
#include "collectors/rows/copies.h"
#include "collectors/target/processes.h"

enum {
    MOST_SHOWN = 16,
    /* Past this, the kernel's table is rid of the callers in processes that have gone. */
    PRUNING_MARK = PD_MAX_CALLERS / 2,
};

struct pruned_callers VEC_OF(struct caller);

struct callers {
    struct target *target;
    struct maps *maps;
    struct table by_key;        /* row and return address to a struct known_caller */
    struct table by_row;        /* to a struct known_callers */
    struct table pruned_by_row; /* to a struct pruned_callers, which has each frame once */
};

struct callers *callers_create(struct target *target)
{
    struct callers *callers = xcalloc(1, sizeof *callers);
    *callers = (struct callers){.target = target, .maps = target->maps};
    return callers;
}

void callers_destroy(struct callers *callers)
{
    if (!callers)
        return;
    table_each(entry, &callers->by_row)
        vec_finish((struct known_callers *)entry->value);
    table_finish_freeing(&callers->by_row);
    table_each(entry, &callers->pruned_by_row)
        vec_finish((struct pruned_callers *)entry->value);
    table_finish_freeing(&callers->pruned_by_row);
    table_finish_freeing(&callers->by_key);
    free(callers);
}

static struct known_caller *add_caller(struct callers *callers, const struct pd_caller_key *key,
                                       pid_t pid)
{
    struct known_callers *list = table_get(&callers->by_row, key->row);
    if (!list) {
        list = xcalloc(1, sizeof *list);
        table_put(&callers->by_row, key->row, list);
    }
    struct known_caller *caller = xcalloc(1, sizeof *caller);
    *caller = (struct known_caller){.return_address = key->return_address, .pid = pid};
    const struct space *space = processes_space(callers->target, pid);
    if (!space)
        space = processes_space(callers->target, callers->target->processes.pid);
    caller->frame = caller_frame(callers->target, space, key->return_address);
    vec_push(list, caller);
    return caller;
}

static void on_caller(void *context, const void *key_bytes, const void *value)
{
    struct callers *callers = context;
    const struct pd_caller_key *key = key_bytes;
    const struct pd_caller *counted = value;
    uint64_t hash = hash_number(key->row, key->return_address);
    struct known_caller *caller = table_get(&callers->by_key, hash);
    if (!caller) {
        caller = add_caller(callers, key, (pid_t)counted->pid);
        table_put(&callers->by_key, hash, caller);
    }
    caller->exec_id = counted->exec_id;
    caller->calls = (int64_t)counted->calls;
}

static void keep_pruned(struct callers *callers, uint64_t row_id, struct caller caller)
{
    struct pruned_callers *pruned = table_get(&callers->pruned_by_row, row_id);
    if (!pruned) {
        pruned = xcalloc(1, sizeof *pruned);
        table_put(&callers->pruned_by_row, row_id, pruned);
    }
    vec_each(each, pruned) {
        if (each->frame == caller.frame) {
            each->calls += caller.calls;
            return;
        }
    }
    vec_push(pruned, caller);
}

/* Each new process has new addresses. One that shares those of a process that has gone, because it
 * was forked, makes the kernel add them again. */
static void prune(struct callers *callers, uint64_t row_id, struct known_callers *known)
{
    for (size_t i = known->count; i-- > 0;) {
        struct known_caller *caller = known->items[i];
        struct pd_caller_key key = {caller->return_address, row_id};
        struct pd_caller last;
        const struct process *process = processes_get(callers->target, caller->pid);
        if ((process && process->exec_id == caller->exec_id) ||
            !maps_take_caller(callers->maps, &key, &last))
            continue;
        keep_pruned(callers, row_id, (struct caller){caller->frame, (int64_t)last.calls});
        free(table_remove(&callers->by_key, hash_number(row_id, key.return_address)));
        vec_swap_remove(known, i);
    }
}

void callers_poll(struct callers *callers)
{
    maps_each_entry(callers->maps->callers_fd, sizeof(struct pd_caller_key),
                    sizeof(struct pd_caller), on_caller, callers);
    if (callers->by_key.count > PRUNING_MARK)
        table_each(entry, &callers->by_row)
            prune(callers, entry->key, entry->value);
}

bool callers_are_full(const struct callers *callers)
{
    return callers->by_key.count >= PD_MAX_CALLERS;
}

const struct known_callers *callers_of(const struct callers *callers, uint32_t row_id)
{
    return table_get(&callers->by_row, row_id);
}

int64_t callers_calls_from(const struct callers *callers, uint32_t row_id, uint64_t return_address)
{
    const struct known_caller *caller =
        table_get(&callers->by_key, hash_number(row_id, return_address));
    return caller ? caller->calls : 0;
}

static int compare_by_frame(const void *a, const void *b)
{
    return COMPARE((uintptr_t)((const struct caller *)a)->frame,
                   (uintptr_t)((const struct caller *)b)->frame);
}

static int compare_by_calls(const void *a, const void *b)
{
    return COMPARE(((const struct caller *)b)->calls, ((const struct caller *)a)->calls);
}

void callers_collect(const struct callers *callers, struct arena *arena, struct row *row)
{
    const struct known_callers *known = callers_of(callers, row->id);
    if (!known)
        return;
    const struct pruned_callers *pruned = table_get(&callers->pruned_by_row, row->id);
    struct caller *list =
        arena_new(arena, struct caller, known->count + (pruned ? pruned->count : 0));
    size_t count = 0;
    for (size_t i = 0; pruned && i < pruned->count; i++)
        if (pruned->items[i].frame && pruned->items[i].calls)
            list[count++] = pruned->items[i];
    vec_each(caller, known)
        if ((*caller)->frame && (*caller)->calls)
            list[count++] = (struct caller){(*caller)->frame, (*caller)->calls};
    /* One call site has a different address in each process that was started anew. */
    qsort(list, count, sizeof *list, compare_by_frame);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && list[kept - 1].frame == list[i].frame)
            list[kept - 1].calls += list[i].calls;
        else
            list[kept++] = list[i];
    }
    qsort(list, kept, sizeof *list, compare_by_calls);
    row->callers.items = list;
    row->callers.count = MIN(kept, MOST_SHOWN);
}
