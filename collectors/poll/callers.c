#include "collectors/poll/callers.h"

#include "collectors/engine.h"

enum {
    MOST_SHOWN = 16
};

struct callers {
    struct table by_key; /* row and return address to a struct known_caller */
    struct table by_row; /* to a struct known_callers */
};

struct callers *callers_create(void)
{
    return xcalloc(1, sizeof(struct callers));
}

void callers_destroy(struct callers *callers)
{
    if (!callers)
        return;
    table_each(entry, &callers->by_row)
        vec_finish((struct known_callers *)entry->value);
    table_finish_freeing(&callers->by_row);
    table_finish_freeing(&callers->by_key);
    free(callers);
}

static struct known_caller *add_caller(struct engine *engine, const struct pd_caller_key *key,
                                       pid_t pid)
{
    struct known_callers *list = table_get(&engine->callers->by_row, key->row);
    if (!list) {
        list = xcalloc(1, sizeof *list);
        table_put(&engine->callers->by_row, key->row, list);
    }
    struct known_caller *caller = xcalloc(1, sizeof *caller);
    *caller = (struct known_caller){.return_address = key->return_address, .pid = pid};
    const struct space *space = processes_space(engine, pid);
    if (!space)
        space = processes_space(engine, engine->processes.pid);
    if (space)
        caller->frame = unwinder_describe(engine->unwinder, space, key->return_address, true);
    vec_push(list, caller);
    return caller;
}

static void on_caller(void *context, const void *key_bytes, const void *value)
{
    struct engine *engine = context;
    const struct pd_caller_key *key = key_bytes;
    const struct pd_caller *counted = value;
    uint64_t hash = hash_number(key->row, key->return_address);
    struct known_caller *caller = table_get(&engine->callers->by_key, hash);
    if (!caller) {
        caller = add_caller(engine, key, (pid_t)counted->pid);
        table_put(&engine->callers->by_key, hash, caller);
    }
    caller->calls = (int64_t)counted->calls;
}

void callers_poll(struct engine *engine)
{
    program_each_entry(engine->program->callers_fd, sizeof(struct pd_caller_key),
                       sizeof(struct pd_caller), on_caller, engine);
}

bool callers_are_full(const struct engine *engine)
{
    return engine->callers->by_key.count >= PD_MAX_CALLERS;
}

const struct known_callers *callers_of(const struct engine *engine, uint32_t row_id)
{
    return table_get(&engine->callers->by_row, row_id);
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

void callers_collect(const struct engine *engine, struct arena *arena, struct row *row)
{
    const struct known_callers *known = callers_of(engine, row->id);
    if (!known)
        return;
    struct caller *list = arena_new(arena, struct caller, known->count);
    size_t count = 0;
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
