/* What follows from the fields that a rule asks for. */
#pragma once

#include "collectors/rows/live_row.h"

/* The field for a path, not yet bound. `path` must last. */
struct field_spec field_spec_of_path(const char *path);
/* Appends that field, unless the rule has one of this name. The list is copied into `arena`. */
void fields_add_path(struct probe_rule *rule, const char *path, struct arena *arena);
/* False if the field has no enumerator of this name. */
bool field_enumerator(const struct field_spec *spec, const char *name, uint64_t *number);
/* What the kernel's number for a field stands for, unless that is a string. */
struct value field_value(const struct field_spec *spec, uint64_t number);

/* How many leading arguments a rule reads, and whether it reads the result. */
uint8_t fields_argument_count(const struct probe_rule *rule);
bool fields_need_result(const struct probe_rule *rule);
/* Words past the first are certain only at the `ret` itself. */
bool fields_need_later_results(const struct probe_rule *rule);
/* A string's room in what is captured: the kernel reads one byte more than it keeps, to know
 * whether it cut, and a NUL. */
size_t fields_text_room(const struct field_spec *spec);
/* How many occurrences of an event may go to its tail between two refills. */
int32_t fields_tail_budget(const struct live_row *row);
