/* A library for plugin_host.c. With -DVERSIONED and plugin.map, plugin_work has two versions. */
#include "target.h"

#ifdef VERSIONED
__asm__(".symver old_work, plugin_work@OLD, remove");
__asm__(".symver new_work, plugin_work@@NEW, remove");

PROBED int old_work(int number)
{
    return number + 1;
}

PROBED int new_work(int number)
{
    return number + 2;
}
#else
PROBED int plugin_work(int number)
{
    return number + 3;
}
#endif
