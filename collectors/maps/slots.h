/* Our side of the kernel's table of open calls; struct pd_bucket states the protocol. */
#pragma once

#include "bpf/shared.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct engine;

/* Moves `handle` to the next open call. Start with a start time of 0. False after the last. */
bool slots_next(struct engine *engine, struct pd_handle *handle);
size_t slots_capacity(const struct engine *engine);
bool slot_is_open(struct engine *engine, struct pd_handle handle);
/* False if the call has ended. */
bool slot_read(struct engine *engine, struct pd_handle handle, struct pd_call *call);
/* The first call of the chain at a frame that is not a fiber's. False if there is none. */
bool slot_read_at_frame(struct engine *engine, uint32_t exec_id, uint64_t frame,
                        struct pd_call *call);
/* Whether a call of this row is open in a frame, on the stack that pd_stack_key names. */
bool slot_has_row_at(struct engine *engine, uint64_t stack_key, uint64_t frame, uint32_t row_id);
bool slot_read_text(struct engine *engine, struct pd_handle handle, struct pd_text *text);

/* Lets the probe that its caller has got by now end the call. */
void slot_cover(struct engine *engine, struct pd_handle handle);

/* Lets the kernel go back to looking in one bucket a call, once a crowd has gone. */
void slots_settle(struct engine *engine);

enum slot_ending {
    SLOT_ABANDONED,
    SLOT_UNTIMED,
};

/* Ends and counts a call whose exit will not be seen, unless it has ended meanwhile. */
void slot_end(struct engine *engine, struct pd_handle handle, const struct pd_call *call,
              enum slot_ending ending);
/* Likewise for one whose time is known. False if it has ended meanwhile. */
bool slot_complete(struct engine *engine, struct pd_handle handle, const struct pd_call *call,
                   int64_t duration_ns);
