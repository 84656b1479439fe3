/* The options that say what to probe, and how they become a profile. */
#pragma once

#include "cli/common/options.h"
#include "cli/rules/profile.h"

extern const struct option_spec rule_options[];

/* --level and --keyword. The list lives in `arena`. */
bool rule_options_read_filter(struct event_filter *filter, const struct arguments *arguments,
                              struct arena *arena, struct error *error);
/* Adds the presets, then `probes`, then the other options, whatever their order. */
bool rule_options_read(struct profile *profile, const struct arguments *arguments,
                       const char *const *probes, size_t probe_count,
                       const struct event_filter *filter, struct error *error);
