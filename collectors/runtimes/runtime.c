#include "collectors/runtimes/runtime.h"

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
