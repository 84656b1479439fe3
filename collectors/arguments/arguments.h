/*
 * A function's arguments by name, from its debug information. A *path* such as
 * `order.customer.name` starts at a parameter, a global variable or `return`, and goes on through
 * members and constant indexes.
 */
#pragma once

#include "collectors/arguments/code_point.h"
#include "snapshot/parameters.h"

/*
 * What lies one level below `path`: for "", its parameters
 * and its result. The list and its strings are in `arena`. Fails if there is no debug information,
 * or the path is wrong.
 */
bool arguments_list(struct code_point point, const char *path, struct arena *arena,
                    struct parameters *list, struct error *error);

/* "(const Order &order, int count) -> bool", or NULL if it has no parameter or result that is
 * known. The caller frees it. */
char *arguments_signature(struct code_point point);
