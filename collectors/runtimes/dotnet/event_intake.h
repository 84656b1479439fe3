/* Each event that comes is charged to the guard, decoded, and counted in its row. */
#pragma once

#include "collectors/runtimes/dotnet/source.h"

/* The source's `owner` is a struct events. */
struct feed_listener event_intake_listener(struct source *source);
