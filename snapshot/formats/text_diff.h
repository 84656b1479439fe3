/* A comparison as plain text. */
#pragma once

#include "base/units.h"
#include "snapshot/diff.h"

#include <stdio.h>

void diff_write_text(FILE *stream, const struct diff *diff, bool ascii);
/* "+12.5%", "-3.0%", "+340%"; "-" if unknown. */
struct unit_text diff_format_change(double change);
/* What goes before a change: ">=" if the new figure is a lower bound and the old is exact, "~" if
 * either is otherwise inexact, or "". */
const char *diff_change_mark(const struct diff_entry *entry, enum measure measure);
