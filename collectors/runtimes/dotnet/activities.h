/* Which thread works for an activity right now. */
#pragma once

#include "collectors/target/target.h"

struct activities *activities_create(struct target *target);
void activities_destroy(struct activities *activities);

/* What is read of a process is used until this is called. */
void activities_forget(struct activities *activities);
/* 0 if none does, and -1 if that cannot be told. It was begun by `first_tid`. */
pid_t activities_find(struct activities *activities, pid_t pid, uint64_t activity, pid_t first_tid);
