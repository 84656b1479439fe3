/*
 * Ending a call from user space. The BPF program ends nearly all of them, at their exit probes.
 * These functions are for one that was left by an exception, or whose exit probes have been taken
 * out.
 */
#pragma once

#include "collectors/rows/live_row.h"

enum slot_ending {
    SLOT_ABANDONED, /* it was left without a return */
    SLOT_UNTIMED,   /* it may return, but nothing would see that */
};

/* Ends and counts a call whose exit will not be seen, unless it has ended meanwhile. */
void slot_end(struct live_rows *live_rows, struct pd_handle handle, const struct pd_call *call,
              enum slot_ending ending);
/* Likewise for one whose time is known. False if it has ended meanwhile. */
bool slot_complete(struct live_rows *live_rows, struct pd_handle handle, const struct pd_call *call,
                   int64_t duration_ns);
