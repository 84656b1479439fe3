/*
 * The explainer says why a call was slow: where it ran, what it waited for, and who kept it.
 *
 * 1. The kernel follows the target's threads through the scheduler, and sends *episodes*
 *    (bpf/episodes.h). Fibers that are parked are looked at from here (fiber_polls.h).
 * 2. The timeline keeps them for a while, with their stacks unwound but not yet named.
 * 3. When a call proves slow, explanation.h adds up those that fall inside it.
 * 4. A call that is still open also gets the wait that it is in now (present.h).
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/why/explanation.h"

struct explainer *explainer_create(struct target *target, struct live_rows *live_rows);
void explainer_destroy(struct explainer *explainer);
/* Call it once the maps are loaded and the processes are known. */
bool explainer_start(struct explainer *explainer, struct probes *probes, struct error *error);
/* Takes in what has happened. Returns when to call it next, unless the kernel wakes us before. */
int64_t explainer_poll(struct explainer *explainer);

/* Keeps an eye on a fiber for the next `ns`. It has been in a call since `since_ns`, which is not
 * in the kernel's table. */
void explainer_watch_fiber(struct explainer *explainer, pid_t pid, uint64_t fiber, int64_t since_ns,
                           int64_t ns);

struct why explain_ended(struct explainer *explainer, const struct explained_call *call,
                         struct arena *arena);

/* For a snapshot: first look at the threads, which also lists the deadlocks in it, and then explain
 * its open calls. `entry` is the kernel's record of the call, or NULL. With very many open calls,
 * the time runs out and the later ones get no parts. */
void explainer_look(struct explainer *explainer, struct snapshot *snapshot);
struct why explain_open(struct explainer *explainer, struct explained_call call,
                        const struct pd_call *entry, struct arena *arena);
