/* A row for each kind of .NET event that the rules select, or that is a point of a span. */
#pragma once

#include "collectors/runtimes/dotnet/event_row.h"
#include "collectors/runtimes/dotnet/event_rules.h"

struct event_rows *event_rows_create(struct monitor_handles *handles, struct event_rules *rules,
                                     struct event_spans *spans);
void event_rows_destroy(struct event_rows *rows);

/* The row of such events, which is made if need be. NULL if there are too many. `is_described`
 * tells that `type` has all the fields that its events will. */
struct event_row *event_rows_get(struct event_rows *rows, struct source *source,
                                 const struct trace_type *type, bool is_described);
/* Applies the rules again. The rows that those from `first_new` on select are no longer removed. */
void event_rows_reconfigure(struct event_rows *rows, size_t first_new);
/* Fails if a rule from `first` on names a field that none of its events has. */
bool event_rows_check_fields(const struct event_rows *rows, size_t first, struct error *error);
bool event_rows_have(const struct event_rows *rows, uint32_t row_id);

/* These are as in struct monitor_type. */
bool event_rows_remove(struct event_rows *rows, uint32_t row_id);
const struct parameter_listing *event_rows_list_fields(const struct event_rows *rows,
                                                       uint32_t row_id);
bool event_rows_edit(struct event_rows *rows, const struct row_edit *edit, struct error *error);
void event_rows_list_edited(const struct event_rows *rows, struct edited_rows *edited);

/* Whether any of a source's events matter. */
bool event_rows_use(const struct event_rows *rows, const struct source *source);
/* Whether one has that name, selected or not, or nearly that name. */
bool event_rows_resemble(const struct event_rows *rows, const char *pattern);
/* The names of some events of those providers, for a message. The caller frees it. */
char *event_rows_names(const struct event_rows *rows, const char *provider_pattern);

void event_rows_collect(struct event_rows *rows, struct snapshot *snapshot);
