/* Enables the sources of .NET events that the rules name. */
#pragma once

#include "collectors/runtimes/dotnet/event_state.h"

/* For the rules from `first` on. Returns once their sources are read; fails if one can match
 * nothing. */
bool event_sources_start(struct events *events, size_t first, bool may_wait, struct error *error);
/* Finds the providers that globs stand for, and gives rows to events that have not fired yet. */
void event_sources_survey(struct events *events);
/* Has those read that are in use and not resting. */
void event_sources_want_feeds(struct events *events);

/* `known` is as in struct source. NULL if there is none. */
struct source *event_sources_find(const struct events *events, const char *name,
                                  const struct provider *known);
/* Whether a rule from `first` on asks for a plain EventSource. */
bool event_source_is_named(const struct events *events, const struct source *source, size_t first);
