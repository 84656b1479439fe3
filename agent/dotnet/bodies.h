/*
 * The bodies that perfdash has sent. The runtime asks for one only at the method's next call, on
 * the calling thread, so they are kept here: that thread must never wait for perfdash.
 */
#pragma once

#include "agent/dotnet/clr.h"

#include <stdbool.h>
#include <stddef.h>

/* These three are for the agent's thread. */
hresult bodies_set(struct com_object *info, const void *payload, size_t size);
hresult bodies_apply(struct com_object *info, uint32_t *count);
/* Gives every method its own code back, also those that only inlined a probed one. */
void bodies_revert(struct com_object *info);

/* For the runtime's GetReJITParameters. Without `can_revert` the method is not remembered. */
hresult bodies_supply(uint64_t module, uint32_t token, struct com_object *control, bool can_revert);
