/*
 * The kernel's table of open calls. A call has a slot there from its entry to its exit. Slots are
 * used again, so a handle names a call by its slot and its start time. struct pd_bucket says how
 * both sides can end calls without a lock.
 */
#pragma once

#include "base/vec.h"
#include "collectors/maps/maps.h"

/* Moves `handle` to the next open call. Start with a start time of 0. False after the last. */
bool slots_next(struct maps *maps, struct pd_handle *handle);
/* Appends the open calls of each bucket in which a fiber's call has begun since the last time. */
struct handles VEC_OF(struct pd_handle);
void slots_take_marked(struct maps *maps, struct handles *handles);
size_t slots_capacity(const struct maps *maps);
bool slot_is_open(struct maps *maps, struct pd_handle handle);
/* False if the call has ended. */
bool slot_read(struct maps *maps, struct pd_handle handle, struct pd_call *call);
/* The first call of the chain at a frame that is not a fiber's. False if there is none. */
bool slot_read_at_frame(struct maps *maps, uint32_t exec_id, uint64_t frame, struct pd_call *call);
/* Whether a call of this row is open in a frame, on the stack that pd_stack_key names. */
bool slot_has_row_at(struct maps *maps, uint64_t stack_key, uint64_t frame, uint32_t row_id);
/* Whether the thread is running a resumption of an open call of this coroutine. It reads them all.
 */
bool slot_is_resumed_by(struct maps *maps, uint32_t row_id, uint32_t tid);
bool slot_read_text(struct maps *maps, struct pd_handle handle, struct pd_text *text);

/* For an open call whose caller has only now got an exit probe: that probe may end it after all. */
void slot_cover(struct maps *maps, struct pd_handle handle);

/* A call whose bucket is full goes to another, and from then on the kernel must search several.
 * This ends that, once every open call is in its first bucket again. */
void slots_settle(struct maps *maps);

/* Frees the slot. False if the call has ended meanwhile; otherwise its end is the caller's to
 * count. */
bool slot_take(struct maps *maps, struct pd_handle handle, const struct pd_call *call);
