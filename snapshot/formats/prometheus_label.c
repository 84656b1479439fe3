#include "snapshot/formats/prometheus_label.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *prometheus_label(struct arena *arena, const char *before, const char *name,
                             const char *value)
{
    char *clean = text_clean(value, strlen(value));
    char *quoted = xcalloc(2 * strlen(clean) + 1, 1);
    for (size_t from = 0, to = 0; clean[from]; from++) {
        if (clean[from] == '"' || clean[from] == '\\')
            quoted[to++] = '\\';
        quoted[to++] = clean[from];
    }
    const char *text =
        arena_printf(arena, "%s%s%s=\"%s\"", before, *before ? "," : "", name, quoted);
    free(quoted);
    free(clean);
    return text;
}
