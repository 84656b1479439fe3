/* Whether a PROBE names the row of a .NET method, going by what a snapshot says of the row. */
#pragma once

#include "snapshot/snapshot.h"

/* `pattern` is the PROBE without its module. False for a row that is no method's. */
bool pattern_names_method(const char *pattern, const struct row *row);
