/* The functions that rewritten methods call. requests.h lists their arguments. */
#pragma once

#include "agent/dotnet/clr.h"
#include "agent/protocol.h"

hresult stubs_init(struct com_object *info);
void stubs_list(uint64_t addresses[AGENT_MAX_STUBS]);
