/* The processes that a job is to survey. It is a copy, so that the job's thread can keep it. */
#pragma once

#include "cli/live/attachment.h"
#include "cli/process/target.h"
#include "collectors/survey/survey.h"

struct scope {
    struct pids pids;
    bool children;
};

/* The processes that the session has now, the main one first. */
struct scope scope_of_attachment(const struct attachment *attachment, bool children);
/* Does nothing for a pid that it has. */
void scope_add(struct scope *scope, pid_t pid);
struct survey_scope scope_for_survey(const struct scope *scope);
void scope_finish(struct scope *scope);
