/* The text of `--where` and of `--by`, in options and in presets. */
#pragma once

#include "collectors/rows/selection.h"

/* Parses PROBE=CONDITION, where both sides can hold `=`, into rule->probe and rule->where. */
bool where_parse_option(struct probe_rule *rule, const char *text, struct arena *arena,
                        struct error *error);
/* Text for a preset's line that filter_parse reads back. NULL for NULL. */
const char *where_describe(const struct filter *filter, struct arena *arena);

/* Parses FIELD, sql(FIELD) or path(FIELD) into rule->by and rule->by_form. */
void by_parse(struct probe_rule *rule, const char *text, struct arena *arena);
/* Text that by_parse reads back. NULL for NULL. */
const char *by_describe(const char *field, enum split_form form, struct arena *arena);
