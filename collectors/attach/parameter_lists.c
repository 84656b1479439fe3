#include "collectors/attach/parameter_lists.h"

#include "collectors/arguments/arguments.h"
#include "collectors/attach/binding.h"
#include "collectors/rows/field_specs.h"
#include "collectors/symbols/snippet.h"
#include "collectors/symbols/usdt.h"

#include <string.h>

enum {
    OFFERED_ARGUMENTS = 6
};

struct parameter_vec VEC_OF(struct parameter);

static const struct {
    const char *name, *meaning;
    enum value_kind kind;
    uint16_t size;
} place_types[] = {
    {"i32", "an int", VALUE_SIGNED, 4},
    {"i64", "a long or a size", VALUE_SIGNED, 8},
    {"hex", "an address", VALUE_HEX, 8},
    {"str", "a C string", VALUE_TEXT, SELECTION_TEXT_BYTES},
};

static const char *place_name(struct arena *arena, int argument)
{
    return argument == FIELD_RESULT ? "return" : arena_printf(arena, "arg%d", argument);
}

static int argument_count(const struct live_row *row, struct instance instance)
{
    size_t count = 0;
    const struct usdt_site *sites =
        row->kind == ROW_EVENT ? image_usdt_sites(instance.image, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (sites[i].address == instance.address)
            return (int)sites[i].operand_count;
    return OFFERED_ARGUMENTS;
}

static void add_place(struct parameter_vec *list, struct arena *arena, int argument)
{
    const char *name = place_name(arena, argument);
    vec_push(list, (struct parameter){name, name, "choose a type", .has_members = true});
}

static void add_places(struct parameter_vec *list, struct arena *arena, const struct live_row *row,
                       struct instance instance, const char *path)
{
    for (size_t i = 0; *path && i < COUNT_OF(place_types); i++)
        vec_push(list, (struct parameter){place_types[i].name,
                                          arena_printf(arena, "%s.%s", path, place_types[i].name),
                                          place_types[i].meaning, .kind = place_types[i].kind});
    for (int i = 0; !*path && i < argument_count(row, instance); i++)
        add_place(list, arena, i);
    if (!*path && row->kind == ROW_FUNCTION)
        add_place(list, arena, FIELD_RESULT);
}

/* Fills `spec` if `path` is one that add_places gives. */
static bool parse_place(const char *path, struct field_spec *spec)
{
    char *rest = (char *)path + strcspn(path, ".");
    long argument = FIELD_RESULT;
    if (strncmp(path, "arg", strlen("arg")) == 0 && path[3] >= '0' && path[3] <= '9')
        argument = strtol(path + strlen("arg"), &rest, 10);
    else if (strncmp(path, "return.", strlen("return.")) != 0)
        return false;
    for (size_t i = 0; argument < USDT_MAX_OPERANDS && i < COUNT_OF(place_types); i++) {
        if (*rest == '.' && strcmp(rest + 1, place_types[i].name) == 0) {
            *spec = (struct field_spec){
                .argument = (int)argument,
                .parameter = (uint8_t)MAX(argument, 0),
                .kind = place_types[i].kind,
                .size = place_types[i].size,
                .length_argument = -1,
            };
            return true;
        }
    }
    return false;
}

void parameters_add_field(struct probe_rule *rule, const char *path, struct arena *arena)
{
    vec_each(present, &rule->fields)
        if (filter_same_field(present->name, path))
            return;
    fields_add_path(rule, path, arena);
    struct field_spec *added = (struct field_spec *)&rule->fields.items[rule->fields.count - 1];
    const char *name = added->name;
    if (parse_place(path, added))
        added->name = name;
}

/* Fields that the tree has no line for, such as those that were typed with an offset. */
static void add_typed_fields(struct parameter_vec *list, struct arena *arena,
                             const struct live_row *row)
{
    vec_each(spec, &row->rule.fields) {
        bool is_listed = parse_place(spec->name, &(struct field_spec){0});
        vec_each(parameter, list) {
            size_t length = strlen(parameter->path);
            is_listed |= strncmp(spec->name, parameter->path, length) == 0 &&
                         (!spec->name[length] || (spec->path && strchr(".-[", spec->name[length])));
        }
        const char *name = arena_strdup(arena, spec->name);
        if (!is_listed)
            vec_push(list, (struct parameter){name, name, "a field", .kind = spec->kind});
    }
}

bool parameters_exist(const struct live_row *row)
{
    return !row->coroutine;
}

static struct instance newest_instance(const struct live_row *row)
{
    return row->instances.items[row->instances.count - 1];
}

static struct code_point point_of(const struct live_row *row)
{
    struct instance instance = newest_instance(row);
    vec_each(found, &row->snippets)
        if (found->image == instance.image && found->stand_alone)
            return code_point_of_snippets(found->image, found->snippets);
    return (struct code_point){instance.image, .address = instance.address};
}

void parameters_bind(struct probes *probes, const struct live_row *row, struct probe_rule *rule)
{
    fields_bind(probes, point_of(row), rule);
}

/* False if the source's names are not known at all. */
static bool list_by_name(const struct live_row *row, const char *path, struct arena *arena,
                         struct parameters *list, struct error *error)
{
    return arguments_list(point_of(row), path, arena, list, error) ||
           arguments_list(point_of(row), "", arena, &(struct parameters){0}, error);
}

const struct parameter_listing *parameters_of_row(uint32_t row_id, const struct live_row *source,
                                                  const char *path)
{
    struct arena *arena = arena_create();
    struct parameter_listing *listing = arena_new(arena, struct parameter_listing, 1);
    *listing = (struct parameter_listing){arena, row_id, .path = arena_strdup(arena, path)};
    if (!source || !source->instances.count) {
        listing->problem = "its fields can be chosen only at the start, with --fields";
        return listing;
    }
    if (!parameters_exist(source)) {
        listing->problem = "a coroutine has no fields";
        return listing;
    }
    struct instance instance = newest_instance(source);
    struct parameters named = {0};
    struct parameter_vec list = {0};
    struct error error = {0};
    if ((source->kind == ROW_EVENT && !source->snippets.count) ||
        !list_by_name(source, path, arena, &named, &error))
        add_places(&list, arena, source, instance, path);
    vec_each(parameter, &named)
        vec_push(&list, *parameter);
    if (!*path)
        add_typed_fields(&list, arena, source);
    listing->problem = error.kind ? arena_strdup(arena, error.message) : NULL;
    listing->parameters = (struct parameters){arena_copy_vec(arena, &list), list.count};
    vec_finish(&list);
    const char **names = arena_new(arena, const char *, source->rule.fields.count);
    listing->captured.items = names;
    vec_each(spec, &source->rule.fields)
        names[listing->captured.count++] = arena_strdup(arena, spec->name);
    return listing;
}
