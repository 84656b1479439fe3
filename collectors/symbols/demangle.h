/* libiberty's demanglers of C++ and Rust, fenced in against names made to exhaust them. */
#pragma once

#include <stdbool.h>

/* NULL if the name is damaged, or too long or too costly to expand. The caller frees it. */
char *demangle(const char *mangled, bool with_parameters);
