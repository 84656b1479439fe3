/* Single entries of the hash maps. Each takes a system call. */
#pragma once

#include "collectors/maps/maps.h"

/* Records that a call of one function body can get to another by tail jumps. False without room. */
bool maps_add_jump(struct maps *maps, uint32_t from_body, uint32_t to_body);
bool maps_can_jump(const struct maps *maps, uint32_t from_body, uint32_t to_body);

/* Says that a caller has a probe after its call, which ends the calls that return there. */
void maps_cover_caller(struct maps *maps, const struct pd_caller_key *key);
void maps_uncover_all_callers(struct maps *maps);
/* Takes a caller's count out of the kernel. This and those below are false if there is none. */
bool maps_take_caller(struct maps *maps, const struct pd_caller_key *key, struct pd_caller *caller);

/* The top of a forked process's stack, as it was at the fork. */
bool maps_read_birth(const struct maps *maps, uint32_t exec_id, struct pd_birth *birth);
/* The last call that has ended at its tail jump, in the frame with this key. */
bool maps_read_cut_call(const struct maps *maps, uint64_t key, struct pd_cut_call *call);
/* Whether a probed call has been made on the fiber that pd_stack_key names. */
bool maps_knows_fiber(const struct maps *maps, uint64_t stack_key);
/* When a thread was last on a CPU; 0 if not since the thread watcher started. */
int64_t maps_last_active_ns(const struct maps *maps, pid_t tid);
