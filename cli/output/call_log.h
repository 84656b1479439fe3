/*
 * The call log: rows go into a bounded buffer, and a thread of its own appends them to a CSV file.
 * Several processes can append to one file.
 */
#pragma once

#include "snapshot/log_row.h"

struct call_log;

/* Opens or makes `path`; "-" is stdout. A file with other columns is ERROR_USAGE. Signals that the
 * caller handles must already be blocked. */
struct call_log *call_log_create(const char *path, struct error *error);
void call_log_destroy(struct call_log *log);

/* For session_options.log, with the call_log as context. Never waits for the disk: returns false
 * for a row that it dropped. One thread at a time calls it. */
bool call_log_add(void *log, const struct log_row *row);

/* Waits until all that was added has been written or counted as lost. False if `wait_ms` was not
 * enough. */
bool call_log_flush(struct call_log *log, int wait_ms);
/* Stops writing at once and for good. What is not written yet counts as lost. */
void call_log_give_up(struct call_log *log);
/* The rows that were added and then could not be written, since the last call of this function. */
int64_t call_log_take_lost(struct call_log *log);
/* True, with the cause, once for each time that writing starts to fail. The log keeps trying. Ask
 * on each tick, and after the last flush. */
bool call_log_take_failure(struct call_log *log, struct error *error);
