/* Who holds a pthread mutex, by what the C library keeps in it, and the circles that this makes. */
#pragma once

#include "collectors/maps/thread_states.h"

/* The id that the holder of the mutex has in its own pid namespace. 0 unless the thread is blocked
 * on a mutex that names its holder. */
pid_t mutex_owner(const struct pd_thread_state *waiter);
/* The thread with that id, or NULL. */
const struct pd_thread_state *mutex_holder(const struct thread_states *threads,
                                           const struct pd_thread_state *waiter, pid_t owner);

/* Each thread waits, with no timeout, for a mutex that the next one holds. */
struct circle VEC_OF(pid_t);
struct circles VEC_OF(struct circle);

/* Finds them among `threads`, and then reads those again to be sure that none has run meanwhile. */
struct circles mutex_circles(const struct maps *maps, struct thread_states *threads);
void circles_finish(struct circles *circles);
