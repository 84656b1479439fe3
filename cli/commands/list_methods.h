/* For `perfdash list`: the methods of a .NET process or assembly, from its files alone. */
#pragma once

#include "collectors/assembly/loaded.h"

/* Set the pid of `files` and refresh them, or add a file; and zero the rest. */
struct method_listing {
    struct loaded_assemblies files;
    struct methods methods;
};

/* Returns whether it matches any. With NULL it adds the program's own. */
bool method_listing_add(struct method_listing *listing, const struct probe *probe);
/* With `shows_plan`, it says of each whether it can be timed. */
void method_listing_print(struct method_listing *listing, bool shows_plan);
void method_listing_finish(struct method_listing *listing);
