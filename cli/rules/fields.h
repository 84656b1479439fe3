/*
 * The list of values to capture, as text: `fd:i32,_,size:u64,return:i64`. An entry is a path
 * (see collectors/arguments/path.h), `*`, `_`, or
 *
 *     NAME:TYPE[(LENGTH)][@argN|@return|@PATH][->OFFSET[->OFFSET]]
 *
 * Entries without `@` take the arguments in turn.
 */
#pragma once

#include "collectors/rows/selection.h"

/* Sets rule->fields. */
bool fields_parse(struct probe_rule *rule, const char *text, struct arena *arena,
                  struct error *error);
/* Text that fields_parse reads back. */
const char *fields_describe(const struct probe_rule *rule, struct arena *arena);
const struct field_spec *fields_find(const struct probe_rule *rule, const char *name);
