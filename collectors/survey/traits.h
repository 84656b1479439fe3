/* What a function's name and file say about it. `symbol` is NULL for one without a name. */
#pragma once

#include "collectors/symbols/image.h"

bool symbol_can_be_probed(const struct symbol *symbol);
/* It is of the C library or a language's runtime, not of the program. */
bool function_is_runtime(const struct image *image, const struct symbol *symbol);
bool function_is_main(const struct symbol *symbol);
/* Its name has "lock" or "mutex" in it, other than as a part of "block" or "clock". */
bool function_is_lock(const struct symbol *symbol);
/* It is the C library's wait for a condition or a semaphore. */
bool function_awaits_condition(const struct symbol *symbol);
/* The compiler calls it on its own account: to grow a stack, to report a bad index, and so on. */
bool function_is_compiler_helper(const struct symbol *symbol);

/* Of managed methods: one of the framework, and one that the runtime has made up. */
bool method_is_runtime(const char *name);
bool method_is_stub(const char *name);
