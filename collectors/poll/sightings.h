/* Decoding what the kernel sends about one call or event. */
#pragma once

#include "collectors/attach/probed.h"
#include "collectors/stacks/unwind.h"

const struct slow_call *sighting_of_call(struct engine *engine, struct arena *arena,
                                         const struct probed *probed,
                                         const struct pd_evidence *sent);
const struct event_sample *sighting_of_event(struct engine *engine, struct arena *arena,
                                             const struct probed *probed,
                                             const struct pd_evidence *sent);
/* Passes one record of the log ring on to the call log. */
void sighting_log(struct engine *engine, const void *data, size_t size);

/* Names the first `count` of `frames`, of which the first is where the thread is. */
struct stack sighting_stack(struct engine *engine, struct arena *arena, const struct space *space,
                            const struct raw_frame *frames, size_t count);
