/* Whether an open call is still under way, and how much of its age counts, as pure functions. */
#pragma once

#include "collectors/stacks/inspect.h"

/*
 * Looks in a stack, innermost frame first, for the frame whose return address is stored at
 * `address`. CALL_ON_STACK sets `*index`; the caller must still check which function runs there.
 * Frames that were guessed prove nothing.
 */
enum call_verdict verdict_of_frames(const struct raw_frame *frames, size_t count, uint64_t address,
                                    size_t *index);

/*
 * How much of an open call's age is not to be held against it. That is what probes inside it have
 * cost, their share of the time for which its thread has waited for a CPU, and a quarter more,
 * since their cost is an estimate.
 */
int64_t allowance_for_probes_ns(int64_t age_ns, int64_t probes_ns, int64_t waited_ns);
