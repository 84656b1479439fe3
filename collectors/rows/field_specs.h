/* What follows from the fields that a rule asks for. */
#pragma once

#include "collectors/rows/live_row.h"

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
