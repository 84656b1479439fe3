#include "snapshot/catalog.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static char *escape_glob(const char *text)
{
    char *escaped = xcalloc(strlen(text) + 1, 2);
    for (char *next = escaped; *text; text++) {
        if (strchr("*?\\", *text))
            *next++ = '\\';
        *next++ = *text;
    }
    return escaped;
}

char *catalog_entry_probe(const struct catalog_entry *entry)
{
    char *module = escape_glob(entry->module);
    char *name = escape_glob(entry->symbol ? entry->symbol : entry->name);
    /* These would hide where the module's name ends, and have no escape. */
    for (char *mark = module; (mark = strpbrk(mark, ":<(["));)
        *mark = '?';
    char *probe;
    if (entry->prefix)
        probe = xprintf("%s:%s", entry->prefix, entry->name);
    else if (entry->is_event)
        probe = xprintf("usdt:%s", name);
    else if (entry->needs_address)
        probe = xprintf("%s:0x%" PRIx64, module, entry->address);
    else
        probe = xprintf("%s%s%s", module, *module ? ":" : "", name);
    free(module);
    free(name);
    return probe;
}
