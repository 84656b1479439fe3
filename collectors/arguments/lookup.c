#include "collectors/arguments/lookup.h"

#include "base/text.h"
#include "collectors/arguments/locate.h"
#include "collectors/arguments/path.h"
#include "collectors/arguments/scopes.h"

#include <string.h>

enum {
    MOST_LISTED = 4096,
    CHOICES_BYTES = 600,
    NEAR_EDITS = 2,
};

struct signature *lookup_open(struct code_point point, struct error *error)
{
    struct signature *signature = signature_read(point, error);
    if (signature)
        locate_formals(signature);
    return signature;
}

/* What has no name goes by its place: arg2, return, return1. */
static const char *place_name(struct signature *signature, const struct formals *formals,
                              size_t index)
{
    if (formals == &signature->parameters)
        return arena_printf(signature->arena, "arg%zu", index);
    return index ? arena_printf(signature->arena, "return%zu", index) : "return";
}

static const char *formal_name(struct signature *signature, const struct formals *formals,
                               size_t index)
{
    const char *name = formals->items[index].name;
    return *name ? name : place_name(signature, formals, index);
}

static bool find_formal(struct signature *signature, const char *name, struct object *object)
{
    const struct formals *both[] = {&signature->parameters, &signature->results};
    for (size_t by_place = 0; by_place < 2; by_place++) {
        for (size_t list = 0; list < COUNT_OF(both); list++) {
            for (size_t i = 0; i < both[list]->count; i++) {
                if (strcmp(name, by_place ? place_name(signature, both[list], i)
                                          : both[list]->items[i].name) != 0)
                    continue;
                if (list)
                    locate_check_result(signature);
                *object = object_of(&both[list]->items[i]);
                object->reading.is_result = list;
                return true;
            }
        }
    }
    return false;
}

static bool find_own_member(struct signature *signature, const char *name, struct object *object)
{
    return signature->language == LANGUAGE_CXX && find_formal(signature, "this", object) &&
           object_member(&signature->reader, object, name);
}

static size_t find_variable(struct signature *signature, const char *name, struct object *object)
{
    Dwarf_Die entry;
    size_t count = scope_variable(&signature->reader, signature->function, name, &entry);
    if (count) {
        struct formal *variable = arena_new(signature->arena, struct formal, 1);
        *variable = locate_variable(signature, entry);
        *object = object_of(variable);
    }
    return count;
}

/* Go's variables have their package in their names: that of the function, or the path's first part.
 */
static size_t find_go_variable(struct signature *signature, const struct path *path,
                               struct object *object, size_t *used)
{
    const char *function = entry_name(signature->function);
    const char *last = strrchr(function, '/');
    last = last ? last : function;
    int package = (int)((size_t)(last - function) + strcspn(last, "."));
    const char *first = path->items[0].name;
    size_t count = find_variable(
        signature, arena_printf(signature->arena, "%.*s.%s", package, function, first), object);
    if (count || path->count < 2)
        return count;
    *used = 2;
    return find_variable(
        signature, arena_printf(signature->arena, "%s.%s", first, path->items[1].name), object);
}

struct parameter_list VEC_OF(struct parameter);

static void list_object(struct signature *signature, const char *name, const char *path,
                        const struct object *object, struct arena *arena,
                        struct parameter_list *list)
{
    /* Each has a budget of its own, so that a struct of a thousand members can be listed. */
    struct type_reader reader = {signature->reader.image, TYPE_SMALL_BUDGET};
    struct reading reading = object_read(&reader, *object, signature->arena);
    vec_push(list,
             (struct parameter){
                 .name = arena_printf(arena, "%.*s", PATH_MAX_BYTES, name),
                 .path = path,
                 .type = object->is_length ? "length"
                                           : type_name(object->type, signature->language, arena),
                 .kind = reading.kind,
                 .has_members = object_has_members(&reader, *object),
                 .missing = reading.missing,
             });
}

static void list_formals(struct signature *signature, struct arena *arena,
                         struct parameter_list *list)
{
    const struct formals *both[] = {&signature->parameters, &signature->results};
    for (size_t which = 0; which < COUNT_OF(both); which++) {
        for (size_t i = 0; i < both[which]->count; i++) {
            const char *name =
                arena_printf(arena, "%.*s", PATH_MAX_BYTES, formal_name(signature, both[which], i));
            struct object object = object_of(&both[which]->items[i]);
            if (*name != '.') /* Go's own */
                list_object(signature, name, name, &object, arena, list);
        }
    }
}

static void list_members(struct signature *signature, const char *path, const struct object *holder,
                         struct arena *arena, struct parameter_list *list)
{
    struct member_names names = {0};
    object_member_names(&signature->reader, *holder, &names);
    for (size_t i = 0; i < MIN(names.count, MOST_LISTED); i++) {
        const char *name = names.items[i];
        struct object object = *holder;
        bool is_index = *name == '[';
        if (is_index ? object_index(&signature->reader, &object, (uint32_t)(name[1] - '0'))
                     : object_member(&signature->reader, &object, name))
            list_object(
                signature, name,
                arena_printf(arena, "%s%s%.*s", path, is_index ? "" : ".", PATH_MAX_BYTES, name),
                &object, arena, list);
    }
    vec_finish(&names);
}

/* "count (int), order (Order *) and 3 more", with those that are like `typed` first. */
static const char *choices(struct signature *signature, struct parameter_list *list,
                           const char *typed)
{
    const char *text = "";
    size_t shown = 0;
    for (int wants_near = 1; wants_near >= 0; wants_near--) {
        vec_each(each, list) {
            bool is_near =
                *typed && (text_edit_distance(typed, each->name, NEAR_EDITS) <= NEAR_EDITS ||
                           strcasestr(each->name, typed));
            if (is_near == wants_near && strlen(text) < CHOICES_BYTES)
                text = arena_printf(signature->arena, "%s%s%s (%s)", text, shown++ ? ", " : "",
                                    each->name, each->type);
        }
    }
    if (shown < list->count)
        text = arena_printf(signature->arena, "%s and %zu more", text, list->count - shown);
    vec_finish(list);
    return text;
}

static bool blame_root(struct signature *signature, const char *name, struct error *error)
{
    struct parameter_list list = {0};
    list_formals(signature, signature->arena, &list);
    if (!list.count)
        return error_usage(error,
                           "there is no variable '%s', and the debug information lists no "
                           "parameters or result (-g1 and -gline-tables-only leave those out)",
                           name);
    if (strcmp(name, "return") == 0)
        return error_usage(error, "it returns nothing; it has %s", choices(signature, &list, ""));
    return error_usage(error, "there is no parameter or global variable '%s'; it has %s", name,
                       choices(signature, &list, name));
}

/* Sets how many parts of the path name the root. */
static bool find_root(struct signature *signature, const struct path *path, struct object *object,
                      size_t *used, struct error *error)
{
    const char *name = path->items[0].name;
    *used = 1;
    if (find_formal(signature, name, object) || find_own_member(signature, name, object))
        return true;
    size_t count = signature->language == LANGUAGE_GO
                       ? find_go_variable(signature, path, object, used)
                       : find_variable(signature, name, object);
    if (count > 1)
        return error_usage(error, "several global variables are called '%s'", name);
    return count || blame_root(signature, name, error);
}

static bool blame_part(struct signature *signature, const struct path *path, size_t index,
                       const struct object *holder, struct error *error)
{
    const struct path_part *part = &path->items[index];
    const char *before = arena_strndup(signature->arena, path->text, (size_t)part[-1].end);
    const char *type = type_name(holder->type, signature->language, signature->arena);
    if (!*part->name)
        return error_usage(error, "%s (%s) has no item %u", before, type, part->index);
    struct parameter_list list = {0};
    list_members(signature, before, holder, signature->arena, &list);
    if (!list.count)
        return error_usage(
            error, "%s (%s) has no members%s", before, type,
            object_has_members(&signature->reader, *holder) ? " in the debug information" : "");
    return error_usage(error, "%s (%s) has no member '%s'; it has %s", before, type, part->name,
                       choices(signature, &list, part->name));
}

bool lookup_object(struct signature *signature, const char *path, struct object *object,
                   struct error *error)
{
    struct path parsed;
    size_t used = 0;
    signature->reader = type_reader_of(signature->reader.image);
    if (!path_parse(&parsed, path, error) || !find_root(signature, &parsed, object, &used, error))
        return false;
    for (size_t i = used; i < parsed.count; i++) {
        const struct path_part *part = &parsed.items[i];
        const struct object holder = *object;
        if (*part->name ? !object_member(&signature->reader, object, part->name)
                        : !object_index(&signature->reader, object, part->index))
            return blame_part(signature, &parsed, i, &holder, error);
    }
    return true;
}

bool lookup_reading(struct signature *signature, const char *path, struct arena *arena,
                    struct reading *reading, struct error *error)
{
    struct object object;
    if (!lookup_object(signature, path, &object, error))
        return false;
    *reading = object_read(&signature->reader, object, arena);
    if (reading->kind != VALUE_UNREADABLE)
        return true;
    struct parameter_list list = {0};
    list_members(signature, path, &object, signature->arena, &list);
    const char *type = type_name(object.type, signature->language, signature->arena);
    if (!list.count)
        return error_usage(error, "%s (%s) is of a type that cannot be captured", path, type);
    return error_usage(error, "%s (%s) is no single value; name one of its parts: %s", path, type,
                       choices(signature, &list, ""));
}

bool lookup_list(struct signature *signature, const char *path, struct arena *arena,
                 struct parameters *list, struct error *error)
{
    struct parameter_list found = {0};
    struct object object;
    if (!*path)
        list_formals(signature, arena, &found);
    else if (lookup_object(signature, path, &object, error))
        list_members(signature, path, &object, arena, &found);
    else
        return false;
    *list = (struct parameters){arena_copy_vec(arena, &found), found.count};
    vec_finish(&found);
    return true;
}
