/*
 * What the runtime's events say of methods, modules and pauses. They carry no description, so their
 * layouts are here, as the runtime's manifest ClrEtwAll.man has them.
 *
 * The runtime lists the methods that it has so far only as an EventPipe session ends, in a
 * "rundown". So a session is started and stopped at once for that.
 */
#pragma once

#include "collectors/runtimes/dotnet/eventpipe.h"
#include "collectors/stacks/code_map.h"
#include "collectors/stacks/generated_frames.h"
#include "snapshot/gc_pauses.h"

/* Zeroed is empty. */
struct method_table {
    struct code_map code;
    struct table module_names; /* by the runtime's ids */
    bool is_whole;             /* it has had a rundown, or has seen the runtime start */
    struct gc_pauses pauses;
    int64_t paused_since_ns; /* 0 outside of a pause */
};

/* Ignores events of other kinds, and damaged ones. */
void method_table_add(struct method_table *table, const struct trace_event *event);
/* `is_settled` if the table has had the events from up to when the address was seen. */
struct code_name method_table_name_at(const struct method_table *table, uint64_t address,
                                      bool is_settled);
void method_table_finish(struct method_table *table);

struct eventpipe *rundown_start(pid_t pid, struct error *error);
/* Takes in some of what has come. Returns whether it has ended. */
bool rundown_read(struct eventpipe *rundown, struct method_table *table);
