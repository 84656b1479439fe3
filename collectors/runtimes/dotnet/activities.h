/*
 * Which thread works for an activity right now. The events do not tell, since work moves between
 * threads at each `await`. But the runtime keeps the present activity id in its record of each
 * thread, and those are read here. No offset in them is assumed: each is found by what it holds.
 */
#pragma once

#include "collectors/runtimes/dotnet/metadata.h"
#include "collectors/target/target.h"

struct activities *activities_create(struct target *target);
void activities_destroy(struct activities *activities);

/* What is read of a process is used until this is called. */
void activities_forget(struct activities *activities);
/* A thread that is in the activity or in one inside it. 0 if none is, and -1 if it cannot be told.
 */
pid_t activities_find(struct activities *activities, pid_t pid,
                      const uint8_t id[ACTIVITY_ID_BYTES]);
/* Whether the activity with the id `inner` is `outer`, or was started within it. */
bool activity_is_inside(const uint8_t *inner, const uint8_t *outer);
