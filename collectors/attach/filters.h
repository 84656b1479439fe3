/* Checks a row's `--where` filter against the types of its fields, and gives it to the kernel. */
#pragma once

#include "bpf/filters.h"
#include "collectors/attach/probes.h"

/* Adds the fields that `filter` compares and the rule does not capture yet. It may be NULL. */
void filters_add_paths(struct probe_rule *rule, const struct filter *filter, struct arena *arena);

/* Fills a zeroed `filter` from that of `rule`, whose fields are bound. */
bool filters_translate(const struct live_row *row, const struct probe_rule *rule,
                       struct pd_filter *filter, struct error *error);

/* Sets `*id` to what the kernel's row needs for the filter of `rule`, whose fields are bound, or to
 * 0 if it has none. */
bool filters_load(struct probes *probes, const struct live_row *row, const struct probe_rule *rule,
                  uint32_t *id, struct error *error);
