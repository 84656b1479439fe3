/*
 * Waiting for outputs once the event loop has ended. If the target ended by itself, a slow reader
 * is waited for, as by any program. If perfdash was asked to end, by a signal, a key or --duration,
 * each output gets about a second.
 */
#pragma once

struct live;

/* Waits up to `wait_ms` for a job to finish. Meanwhile it heeds signals and the duration, and calls
 * streams_hurry once either asks perfdash to end. */
void live_wait_at_end(struct live *live, int wait_ms);

enum {
    ENDING_STEP_MS = 20
};
