/* The state that events.c shares with event_sources.c and event_intake.c. */
#pragma once

#include "collectors/runtimes/dotnet/activity_ids.h"
#include "collectors/runtimes/dotnet/event_guard.h"
#include "collectors/runtimes/dotnet/event_rows.h"
#include "collectors/runtimes/dotnet/payload.h"

struct events {
    struct monitor_handles *handles;
    struct feeds *feeds;
    struct event_rules rules;
    struct event_spans *spans;
    struct event_rows *rows;
    struct event_guard *guard;
    struct sources sources;
    struct activity_ids ids;
    struct payload_room room;

    struct table registries; /* by pid: where the process lists its providers */
    bool has_registry, is_draining;
    int64_t next_survey_ns;
};
