/* What the kernel's row needs to know of a rule's fields. layouts.h says where each one is read. */
#pragma once

#include "collectors/attach/layouts.h"

/* Tells the kernel's row about its fields, its split and what it measures. */
bool fields_configure(struct probes *probes, struct live_row *row, struct error *error);
