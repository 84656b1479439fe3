/* What the target's threads are doing at this moment, from the kernel's own structures. */
#pragma once

#include "base/vec.h"
#include "bpf/episodes.h"
#include "collectors/maps/maps.h"

struct thread_states VEC_OF(struct pd_thread_state);

/* Replaces the list with all of them, by ascending tid. */
void thread_states_read(const struct maps *maps, struct thread_states *states);
/* NULL if it is not there. */
const struct pd_thread_state *thread_states_find(const struct thread_states *states, pid_t tid);
/* What one of the thread's descriptors stands for. It is valid until the next call. */
const struct pd_object *thread_descriptor(const struct maps *maps,
                                          const struct pd_thread_state *thread, int descriptor);
