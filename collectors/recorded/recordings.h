/*
 * Rows that an agent times inside the target: perfdash's side of agent/recorder.h. A runtime adds
 * rows and sources, and enables a row in a source once the function there calls the recorder. From
 * then on they are in snapshots like any other. They are exact at any rate, and never sampled.
 */
#pragma once

#include "collectors/recorded/sources.h"

/* `handles` has the members above its gap. */
struct recordings *recordings_create(const struct sources *handles);
void recordings_destroy(struct recordings *recordings);

/* `identity` has a name, a symbol, a module and a rule with bound fields, all of which must last.
 * With an id, it is a new edition of that row. */
struct agent_row *recordings_add_row(struct recordings *recordings, const struct live_row *identity,
                                     uint64_t address, const struct agent_points *points,
                                     struct error *error);
/* A span is enabled only once it has its fields, which are those of its rule by then. */
struct agent_row *recordings_add_span(struct recordings *recordings,
                                      const struct live_row *identity, size_t step_count,
                                      struct error *error);
bool recordings_set_span_fields(struct recordings *recordings, struct agent_row *span,
                                struct error *error);
struct agent_row *recordings_row_at(const struct recordings *recordings, uint32_t index);
/* Its latest edition; NULL if it is no agent row. */
struct agent_row *recordings_row(const struct recordings *recordings, uint32_t id);
/* Stops it counting everywhere. */
void recordings_remove_row(struct recordings *recordings, uint32_t id);

/* `recording` must stay mapped until the source is retired, which keeps its figures. */
struct source *recordings_add_source(struct recordings *recordings, const struct process *process,
                                     struct recording *recording, int64_t clock_offset_ns,
                                     void *owner);
void recordings_retire(struct recordings *recordings, struct source *source);
/* Looks for calls that are already under way, before rows are enabled in a running process. */
void recordings_note_stacks(struct recordings *recordings, struct source *source);
bool recordings_enable(struct recordings *recordings, struct source *source, struct agent_row *row,
                       struct error *error);

/* These four are as in struct monitor_type, but for `collect`, which comes before the threads. */
int64_t recordings_poll(struct recordings *recordings);
bool recordings_check(struct recordings *recordings);
void recordings_reset_recent(struct recordings *recordings);
void recordings_collect(struct recordings *recordings, struct snapshot *snapshot);
