/* The functions that a program's own tables point to, such as a server's table of commands. */
#pragma once

#include "base/table.h"
#include "collectors/symbols/image.h"

/* Adds to `addresses`, as keys, every pointer in the variables whose names match `glob`. */
void function_table_read(struct image *image, const char *glob, struct table *addresses);
