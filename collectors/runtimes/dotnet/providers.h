/* Which providers and events may be asked for as plain EventSources. */
#pragma once

#include "collectors/runtimes/dotnet/metadata.h"

#define ACTIVITY_PROVIDER "System.Threading.Tasks.TplEventSource"

/* False for the runtime's own, which with all keywords force collections or keep suspending it. */
bool provider_is_safe(const char *name);
/* Whether a glob takes it in. Some need arguments, or slow every task down. */
bool provider_is_ordinary(const char *name);
/* False for what every EventSource has for its own use. */
bool event_is_ordinary(const struct trace_type *type);
