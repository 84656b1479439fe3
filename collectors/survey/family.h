/* The processes that a survey looks at: the same that a session would follow. */
#pragma once

#include "base/table.h"
#include "collectors/proc/task.h"
#include "collectors/survey/survey.h"
#include "collectors/symbols/space.h"

/* It stays in the family after it has ended. */
struct member {
    pid_t pid;
    struct space *space;
    struct task_stat stat; /* as of when `space` was read */
    int64_t samples;       /* of its CPU time */
};

struct family {
    struct image_cache *images;
    VEC(struct member *) members; /* those of the scope first */
    bool follows_children;
    struct table by_pid;
    struct table parents; /* of each process on the machine that has been looked at, plus 1 */
};

/* Fails if no process of the scope can be read. Finish it also then. */
bool family_init(struct family *family, const struct survey_scope *scope, struct error *error);
void family_finish(struct family *family);

/* Adds the descendants that are not known yet, if it follows children. */
void family_grow(struct family *family);
/* Reads a member's files again if `stat`, of one of its threads, shows that it has done an exec. */
void family_notice_exec(struct family *family, struct member *member, const struct task_stat *stat);
/* The member that stands for all: a process of the program with the most samples or, where those
 * are too few to tell, with the most memory. */
const struct member *family_leader(const struct family *family);
