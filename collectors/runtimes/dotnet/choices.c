#include "collectors/runtimes/dotnet/choices.h"

#include "collectors/runtimes/dotnet/occurrence.h"

static bool check_field(struct fields fields, const char *name, struct error *error)
{
    return !fields.count || occurrence_field(&(struct occurrence){.fields = fields}, name) ||
           error_fail(error, "it has no field '%s'", name);
}

bool choices_edit(struct choices *choices, const struct row_edit *edit, struct fields fields,
                  struct arena *arena, struct error *error)
{
    if (edit->kind == EDIT_DROP)
        return error_fail(error, "a .NET event always has all of its fields");
    if (edit->kind == EDIT_SPLIT) {
        choices->has_split = true;
        choices->by = *edit->text ? arena_strdup(arena, edit->text) : NULL;
        choices->by_form = edit->form;
    } else if (edit->kind == EDIT_FILTER) {
        const struct filter *where = *edit->text ? filter_parse(edit->text, arena, error) : NULL;
        bool ok = where || !*edit->text;
        for (size_t i = 0; ok && where && i < where->tests.count; i++)
            ok = check_field(fields, where->tests.items[i].field, error);
        if (!ok)
            return false;
        choices->has_filter = true;
        choices->where = where;
    }
    return true;
}

void choices_apply(const struct choices *choices, struct probe_rule *settings)
{
    if (choices->has_split) {
        settings->by = choices->by;
        settings->by_form = choices->by_form;
    }
    if (choices->has_filter)
        settings->where = choices->where;
}

static const char *type_of(enum value_kind kind)
{
    if (kind == VALUE_TEXT)
        return "string";
    if (kind == VALUE_BOOLEAN)
        return "bool";
    return kind == VALUE_REAL ? "double" : "integer";
}

const struct parameter_listing *choices_list(uint32_t row_id, struct fields fields)
{
    struct arena *arena = arena_create();
    struct parameter *parameters = arena_new(arena, struct parameter, fields.count);
    const char **names = arena_new(arena, const char *, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        enum value_kind kind = fields.items[i].value.kind;
        names[i] = arena_strdup(arena, fields.items[i].name);
        parameters[i] = (struct parameter){names[i], names[i], type_of(kind), .kind = kind};
    }
    struct parameter_listing listing = {
        .arena = arena,
        .row_id = row_id,
        .path = "",
        .parameters = {parameters, fields.count},
        .problem = fields.count ? NULL : "it has shown no fields so far",
        .captured = {names, fields.count},
    };
    return arena_copy(arena, &listing, 1, sizeof listing);
}
