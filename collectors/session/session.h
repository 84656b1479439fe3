/*
 * A session probes a set of processes and turns what the kernel counts into snapshots. It works on
 * a thread of its own: requests return at once, and results come back as reports. One other thread
 * calls these functions.
 */
#pragma once

#include "collectors/session/options.h"
#include "collectors/survey/survey.h"
#include "collectors/target/report.h"

#include <sys/types.h>

struct session;

/* Returns once every probe is live. Signals that the caller handles must already be blocked. */
struct session *session_create(const struct session_options *options, struct error *error);
/* Stops counting, and returns the final snapshot for the caller to release. No request follows. */
const struct snapshot *session_stop(struct session *session);
/* After session_stop: the first probe that is not optional and never matched, or NULL. */
const char *session_unmatched(const struct session *session);
/* Removes the probes. */
void session_destroy(struct session *session);

/* Readable while there are reports. A REPORT_CHANGED is there from the start, after any notices. */
int session_fd(const struct session *session);
bool session_next_report(struct session *session, struct report *report);

void session_request_snapshot(struct session *session, int tag);
/* Answers once `pid` and the libraries that it has now have their probes. */
void session_catch_up(struct session *session, pid_t pid, int tag);
/* Says in the rows that a process has run before its probes were in place. */
void session_note_missed_calls(struct session *session);
/* Adds a copy of the rules of `selection`. */
void session_add(struct session *session, const struct selection *selection);
/* Probes what survey_callees has chosen. It retains `choice`. */
void session_add_callees(struct session *session, const struct callee_choice *choice);
/* A REPORT_PARAMETERS answers, with the level below `path`. */
void session_list_parameters(struct session *session, uint32_t row_id, const char *path);
/* A REPORT_PARAMETERS and a REPORT_CHANGED answer. It copies the edit. */
void session_edit(struct session *session, const struct row_edit *edit);
/* Waits for the answer, which the caller frees with vec_finish. It lasts as long as the session. */
struct edited_rows session_edited_rows(struct session *session);
/* Probes what a managed method calls, which its code tells. False for any other function. */
bool session_add_method_callees(struct session *session, uint32_t row_id);
/* Probes the methods that a REPORT_QUESTION was about, and any others from now on. */
void session_allow_agent(struct session *session);
void session_remove(struct session *session, uint32_t row_id);
/* Starts the lists of recent slow calls afresh. */
void session_reset_recent(struct session *session);
/* Goes on with a successor of the target. A REPORT_CHANGED or REPORT_FAILURE answers. */
void session_adopt(struct session *session, pid_t pid);
/* The guard cannot act while perfdash is stopped. This waits until sampled probes are out. */
void session_prepare_to_suspend(struct session *session);
void session_set_logging(struct session *session, bool on);
/* For rows that `log` accepted and then could not write. Any thread may call it. */
void session_count_lost_log_rows(struct session *session, int64_t count);
