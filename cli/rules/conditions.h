/* The text of `--where`, in options and in presets. */
#pragma once

#include "collectors/rows/selection.h"

/* Parses PROBE=CONDITION, where both sides can hold `=`, into rule->probe and rule->where. */
bool where_parse_option(struct probe_rule *rule, const char *text, struct arena *arena,
                        struct error *error);
/* Text for a preset's line that filter_parse reads back. NULL for NULL. */
const char *where_describe(const struct filter *filter, struct arena *arena);
