/* From the addresses of an episode to the frames of an explanation. */
#pragma once

#include "collectors/target/target.h"
#include "collectors/why/timeline.h"

/* With a frame for each inlined call. `space` may be NULL. */
struct stack named_stack(struct target *target, struct arena *arena, const struct space *space,
                         struct addresses_seen addresses);

/* With only the functions' names, which come at once: the first source line of a file can take tens
 * of milliseconds. */
struct stack bare_stack(struct target *target, struct arena *arena, const struct space *space,
                        struct addresses_seen addresses);

/*
 * The part of a stack that is inside a call, ending with `function`. If the function is not on it,
 * it has jumped to another, and then `caller` shows where its place is. Failing that, the stack was
 * cut short, and a frame named "..." marks the gap. `caller` may be NULL.
 */
struct stack stack_inside_call(struct arena *arena, struct stack stack,
                               const struct frame *function, const struct frame *caller);
