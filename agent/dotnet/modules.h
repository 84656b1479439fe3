/*
 * Tells perfdash which modules are loaded. A thread that loads one waits a moment, so that its
 * methods can be probed before their first calls. After one wait in vain no thread waits, until
 * perfdash has caught up.
 */
#pragma once

#include "agent/dotnet/clr.h"
#include "agent/dotnet/requests.h"

#include <stdbool.h>

/* These three are for the agent's thread. */
void modules_begin(struct com_object *info, struct dotnet_shared *shared);
void modules_release(uint32_t count);
void modules_end(void);

/* These are for the runtime's callbacks. */
/* The process is just starting, so the next load waits for perfdash to connect. */
void modules_expect_perfdash(void);
void modules_on_load(struct com_object *info, uint64_t id);
void modules_on_unload(void);
/* False if it may be unloaded, after which its id must not be used. */
bool module_is_lasting(struct com_object *info, uint64_t id);
