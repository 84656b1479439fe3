#include "collectors/symbols/stack_copying.h"

#include "base/text.h"
#include "collectors/symbols/image_private.h"

static const struct {
    const char *name;
    const char *file;     /* a glob */
    const char *function; /* by which a program that links it in sets up a shared stack */
} libraries[] = {
    {"greenlet", "_greenlet*.so", "PyInit__greenlet"},
    {"libaco", "libaco.so*", "aco_share_stack_new"},
    {"libco", "libcolib.so*", "_Z19co_alloc_sharestackii"},
};

const char *stack_copying_library(const struct space *space)
{
    for (size_t i = 0; space->module_count && i < COUNT_OF(libraries); i++) {
        Elf64_Sym symbol;
        bool found = image_find_raw_symbol(space->modules[0].image, libraries[i].function, &symbol);
        for (size_t j = 0; j < space->module_count; j++)
            found |= text_glob(libraries[i].file, image_name(space->modules[j].image));
        if (found)
            return libraries[i].name;
    }
    return NULL;
}
