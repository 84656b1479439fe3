/*
 * The times at which a garbage collector had stopped a process's threads, and what they add to the
 * explanation of a slow call.
 */
#pragma once

#include "base/vec.h"
#include "snapshot/snapshot.h"

struct gc_pause {
    int64_t from_at_ns, to_at_ns;
    bool is_used; /* by a call, since the last trim */
};

/* In order of time. Zeroed is empty. */
struct gc_pauses VEC_OF(struct gc_pause);

/* Ignores one that does not come after the last. */
void gc_pauses_add(struct gc_pauses *pauses, int64_t from_at_ns, int64_t to_at_ns);
/* Once there are very many, forgets the older ones that no call has used since the last time. */
void gc_pauses_trim(struct gc_pauses *pauses);

/* A copy of the call in `arena` that tells of its pauses, or the call itself if it had none.
 * `is_in_runtime` tells whether a stack is inside the runtime, where a pause holds a thread up. */
const struct slow_call *gc_pauses_explain(struct gc_pauses *pauses, const struct slow_call *call,
                                          bool (*is_in_runtime)(const struct stack *stack),
                                          struct arena *arena);
