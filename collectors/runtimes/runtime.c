#include "collectors/runtimes/runtime.h"

#include "base/text.h"

/* The first that fits is the one. */
static const struct runtime *const runtimes[] = {&go_runtime, &native_runtime};

const struct runtime *runtime_of_image(struct image *image)
{
    size_t index = 0;
    while (index + 1 < COUNT_OF(runtimes) && !runtimes[index]->fits(image))
        index++;
    return runtimes[index];
}

const struct runtime *runtime_of_space(const struct space *space)
{
    const struct runtime *runtime = &native_runtime;
    for (size_t i = 0; space && i < space->module_count && runtime == &native_runtime; i++)
        runtime = runtime_of_image(space->modules[i].image);
    return runtime;
}

static const char *reason_of_function(const struct runtime *runtime, const char *name)
{
    for (const struct wait_function *wait = runtime->waits; name && wait->pattern; wait++)
        if (text_glob(wait->pattern, name))
            return wait->reason;
    return NULL;
}

const char *runtime_wait_reason(const struct runtime *runtime, const struct stack *stack)
{
    enum {
        INNERMOST = 16
    };
    const char *reason = NULL;
    for (size_t i = 0; !reason && i < MIN(stack->count, INNERMOST); i++) {
        reason = reason_of_function(runtime, stack->items[i]->function);
        if (!reason && runtime != &native_runtime)
            reason = reason_of_function(&native_runtime, stack->items[i]->function);
    }
    return reason;
}
