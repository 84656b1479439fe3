#include "snapshot/splits.h"

#include "base/vec.h"
#include "snapshot/figures.h"
#include "snapshot/value.h"

#include <string.h>

static const char *const form_openings[] = {[SPLIT_BY_SQL] = "sql(", [SPLIT_BY_PATH] = "path("};

const char *split_name(struct arena *arena, const char *field, enum split_form form)
{
    return field && form ? arena_printf(arena, "%s%s)", form_openings[form], field) : field;
}

const char *split_name_parse(struct arena *arena, const char *name, enum split_form *form)
{
    for (*form = SPLIT_BY_PATH; *form > SPLIT_BY_VALUE; (*form)--) {
        size_t length = strlen(form_openings[*form]);
        if (strncmp(name, form_openings[*form], length) == 0 && name[strlen(name) - 1] == ')')
            return arena_strndup(arena, name + length, strlen(name) - length - 1);
    }
    return name;
}

int64_t split_weight(const struct figures *figures)
{
    return count_add(MAX(figures->total_ns, 0),
                     MAX(count_since(figures->calls, MAX(figures->completed, 0)), 0));
}

struct figures split_as_counter(struct arena *arena, const struct split *split, struct splits all)
{
    if (split->unlisted)
        return figures_since(arena, &split->figures, split->unlisted);
    struct figures sum = split->figures;
    vec_each(listed, &all)
        if (split->other && listed->unlisted)
            sum = figures_add(arena, &sum, listed->unlisted);
    return sum;
}

static struct figures others_baseline(struct arena *arena, struct splits now, struct splits before)
{
    struct figures sum = {.min_ns = UNKNOWN, .max_ns = UNKNOWN};
    vec_each(old, &before)
        if (old->other || !split_find(now.items, now.count, old))
            sum = figures_add(arena, &sum, &old->figures);
    vec_each(split, &now)
        if (split->unlisted && !split_find(before.items, before.count, split))
            sum = figures_since(arena, &sum, split->unlisted);
    return sum;
}

const struct figures *split_baseline(struct arena *arena, const struct split *split,
                                     struct splits now, struct splits before)
{
    if (!before.count || (now.field && before.field && strcmp(now.field, before.field) != 0))
        return NULL;
    if (split->other) {
        struct figures sum = others_baseline(arena, now, before);
        return arena_copy(arena, &sum, 1, sizeof sum);
    }
    const struct split *old = split_find(before.items, before.count, split);
    return old ? &old->figures : split->unlisted;
}
