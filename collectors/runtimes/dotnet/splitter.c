#include "collectors/runtimes/dotnet/splitter.h"

#include "snapshot/heavy_values.h"
#include "snapshot/sql_shape.h"

enum {
    MOST_VALUE_BYTES = 1024
};

void splitter_finish(struct splitter *splitter)
{
    heavy_values_destroy(splitter->values);
    *splitter = (struct splitter){0};
}

const char *splitter_name(const struct splitter *splitter, const struct probe_rule *settings,
                          struct arena *arena)
{
    return splitter->values || splitter->is_wanted
               ? split_name(arena, settings->by, settings->by_form)
               : NULL;
}

void splitter_add(struct splitter *splitter, const struct probe_rule *settings,
                  const struct occurrence *occurrence, int64_t duration_ns)
{
    if (splitter->values && splitter->field != settings->by)
        splitter_finish(splitter);
    const struct value *found = settings->by ? occurrence_field(occurrence, settings->by) : NULL;
    if (!found)
        return;
    if (!splitter->values)
        *splitter = (struct splitter){true, settings->by, heavy_values_create()};
    struct value value = *found;
    char *text = NULL;
    if (value.text && settings->by_form == SPLIT_BY_SQL)
        value.text = text = sql_shape(value.text);
    if (value.text && strnlen(value.text, MOST_VALUE_BYTES + 1) > MOST_VALUE_BYTES) {
        char *shorter = xstrndup(value.text, MOST_VALUE_BYTES);
        free(text);
        value.text = text = shorter;
        value.cut = true;
    }
    heavy_values_add(splitter->values, &value, duration_ns, duration_ns);
    free(text);
}

struct splits splitter_list(struct splitter *splitter, const struct figures *all, int64_t *error,
                            struct arena *arena)
{
    if (!splitter->values)
        return (struct splits){0};
    struct splits list = heavy_values_list(splitter->values, (struct splits){0}, all, arena);
    *error = heavy_values_error(splitter->values);
    return list;
}
