/*
 * What can be asked of the probes. To start: create them, call requests_match, load the maps, call
 * requests_prepare, and then linking_apply. The request_ functions change them while they run.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/survey/survey.h"

/* `handles` has the members that it does not own, which must outlive it. */
struct probes *probes_create(const struct probes *handles);
/* Hands every link to the closer. */
void probes_destroy(struct probes *probes);

/* Matches the selection against the first process, and sets the sizes that follow from that. */
bool requests_match(struct probes *probes, const struct selection *selection, pid_t pid,
                    struct maps_sizes *sizes, struct error *error);
/* Makes the rows and finds the processes. Fails if a probe that must match has not. */
bool requests_prepare(struct probes *probes, const pid_t *pids, size_t pid_count,
                      struct error *error);
/* The first probe that is not optional and has never matched, or NULL. */
const char *requests_unmatched(const struct probes *probes);

bool request_add(struct probes *probes, const struct selection *selection, struct error *error);
bool request_add_callees(struct probes *probes, const struct callee_choice *choice,
                         struct error *error);
bool request_remove(struct probes *probes, uint32_t row_id, struct error *error);
/* Goes on with a successor of the target. */
bool request_adopt(struct probes *probes, pid_t pid, struct error *error);
