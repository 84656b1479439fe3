#include "snapshot/shape.h"

#include "base/vec.h"
#include "snapshot/value.h"

#include <string.h>

struct any_list member_list(const struct member *member, const void *owner)
{
    struct any_list list;
    memcpy(&list, (const char *)owner + member->offset, sizeof list);
    return list;
}

void member_set_list(const struct member *member, void *owner, struct any_list list)
{
    memcpy((char *)owner + member->offset, &list, sizeof list);
}

const void *member_item(const struct member *member, struct any_list list, size_t index)
{
    if (member->type == MEMBER_LIST)
        return (const char *)list.items + index * member->shape->size;
    return ((const void *const *)list.items)[index];
}

unsigned member_choice(const struct member *member, const void *owner)
{
    return member->size == sizeof(bool) ? MEMBER_OF(bool, member, owner)
                                        : MEMBER_OF(unsigned, member, owner);
}

void member_set_choice(const struct member *member, void *owner, unsigned choice)
{
    if (member->size == sizeof(bool))
        MEMBER_OF(bool, member, owner) = choice;
    else
        MEMBER_OF(unsigned, member, owner) = choice;
}

static void *detached_copy(const struct shape *shape, const void *item, struct arena *arena)
{
    void *copy = arena_copy(arena, item, 1, shape->size);
    shape_detach(shape, copy, arena);
    return copy;
}

static void detach_item(const struct member *member, void *item, struct arena *arena)
{
    if (member->type == MEMBER_LIST) {
        shape_detach(member->shape, item, arena);
    } else if (member->type == MEMBER_POINTERS) {
        const void **pointer = item;
        *pointer = detached_copy(member->shape, *pointer, arena);
    } else if (member->type == MEMBER_TEXTS) {
        const char **text = item;
        *text = arena_strdup(arena, *text);
    } else if (member->type == MEMBER_DEADLOCKS) {
        struct deadlock *circle = item;
        circle->items = arena_copy_vec(arena, circle);
    } else if (member->type == MEMBER_FIELDS) {
        struct field *field = item;
        field->name = arena_strdup(arena, field->name);
        field->value.text = arena_strdup(arena, field->value.text);
    }
}

static void detach_list(const struct member *member, void *owner, size_t item_size,
                        struct arena *arena)
{
    struct any_list list = member_list(member, owner);
    char *items = arena_copy(arena, list.items, list.count, item_size);
    for (size_t i = 0; i < list.count; i++)
        detach_item(member, items + i * item_size, arena);
    member_set_list(member, owner, (struct any_list){items, list.count});
}

void shape_detach(const struct shape *shape, void *item, struct arena *arena)
{
    vec_each(member, shape) {
        void *place = (char *)item + member->offset;
        switch (member->type) {
        case MEMBER_TEXT:
        case MEMBER_OPTIONAL_TEXT:
            *(const char **)place = arena_strdup(arena, *(const char **)place);
            break;
        case MEMBER_OBJECT:
        case MEMBER_INLINE:
            shape_detach(member->shape, place, arena);
            break;
        case MEMBER_OPTIONAL_OBJECT:
            if (*(const void **)place)
                *(const void **)place = detached_copy(member->shape, *(const void **)place, arena);
            break;
        case MEMBER_DEADLOCKS:
            detach_list(member, item, sizeof(struct deadlock), arena);
            break;
        case MEMBER_INLINE_FRAME:
            *(const struct frame **)place =
                detached_copy(&frame_shape, *(const struct frame **)place, arena);
            break;
        case MEMBER_SPLIT_VALUE: {
            struct value *value = &((struct split *)item)->value;
            value->text = arena_strdup(arena, value->text);
            break;
        }
        case MEMBER_LIST:
            detach_list(member, item, member->shape->size, arena);
            break;
        case MEMBER_POINTERS:
        case MEMBER_TEXTS:
            detach_list(member, item, sizeof(void *), arena);
            break;
        case MEMBER_HISTOGRAM:
            detach_list(member, item, sizeof(struct bucket), arena);
            break;
        case MEMBER_FIELDS:
            detach_list(member, item, sizeof(struct field), arena);
            break;
        default:
            break;
        }
    }
}

static int compare_texts(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : COMPARE(a != NULL, b != NULL);
}

static int compare_lists(const struct member *member, struct any_list a, struct any_list b)
{
    int order = COMPARE(a.count, b.count);
    for (size_t i = 0; !order && i < a.count; i++) {
        if (member->type == MEMBER_FIELDS) {
            const struct field *of_a = (const struct field *)a.items + i;
            const struct field *of_b = (const struct field *)b.items + i;
            order = strcmp(of_a->name, of_b->name);
            order = order ? order : value_compare(&of_a->value, &of_b->value);
        } else {
            order =
                shape_compare(member->shape, member_item(member, a, i), member_item(member, b, i));
        }
    }
    return order;
}

static int compare_member(const struct member *member, const void *a, const void *b)
{
    const char *in_a = (const char *)a + member->offset;
    const char *in_b = (const char *)b + member->offset;
    switch (member->type) {
    case MEMBER_TEXT:
    case MEMBER_OPTIONAL_TEXT:
        return compare_texts(MEMBER_OF(const char *, member, a),
                             MEMBER_OF(const char *, member, b));
    case MEMBER_OBJECT:
        return shape_compare(member->shape, in_a, in_b);
    case MEMBER_OPTIONAL_OBJECT:
        in_a = MEMBER_OF(const char *, member, a);
        in_b = MEMBER_OF(const char *, member, b);
        return in_a && in_b ? shape_compare(member->shape, in_a, in_b)
                            : COMPARE(in_a != NULL, in_b != NULL);
    case MEMBER_LIST:
    case MEMBER_POINTERS:
    case MEMBER_FIELDS:
        return compare_lists(member, member_list(member, a), member_list(member, b));
    case MEMBER_COUNT:
    case MEMBER_INT:
    case MEMBER_ID:
    case MEMBER_ADDRESS:
    case MEMBER_FLAG:
    case MEMBER_TIME:
        return memcmp(in_a, in_b, member->size);
    default:
        return 0;
    }
}

int shape_compare(const struct shape *shape, const void *a, const void *b)
{
    int order = 0;
    for (size_t i = 0; !order && i < shape->count; i++)
        order = compare_member(&shape->items[i], a, b);
    return order;
}
