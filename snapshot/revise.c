#include "snapshot/revise.h"

#include "base/vec.h"
#include "snapshot/shape.h"

#include <string.h>

struct revision {
    const struct reviser *reviser;
    struct arena *arena;
};

static const void *revised(const struct revision *revision, const struct shape *shape,
                           const void *item);

static struct any_list revised_list(const struct revision *revision, const struct member *member,
                                    struct any_list list)
{
    size_t size = member->type == MEMBER_LIST ? member->shape->size : sizeof(void *);
    char *copy = NULL;
    for (size_t i = 0; i < list.count; i++) {
        const void *old = member_item(member, list, i);
        const void *new = revised(revision, member->shape, old);
        if (new == old)
            continue;
        copy = copy ? copy : arena_copy(revision->arena, list.items, list.count, size);
        memcpy(copy + i * size, member->type == MEMBER_LIST ? new : (const void *)&new, size);
    }
    return (struct any_list){copy ? copy : list.items, list.count};
}

/* Gives the member's new bytes, of its own size, or NULL if it stays as it is. */
static const void *revised_member(const struct revision *revision, const struct member *member,
                                  const void *owner)
{
    const void *place = (const char *)owner + member->offset;
    if (member->type == MEMBER_LIST || member->type == MEMBER_POINTERS) {
        struct any_list old = member_list(member, owner);
        struct any_list new = revised_list(revision, member, old);
        return new.items == old.items ? NULL : arena_copy(revision->arena, &new, 1, sizeof new);
    }
    if (member->type == MEMBER_INLINE || member->type == MEMBER_OBJECT) {
        const void *new = revised(revision, member->shape, place);
        return new == place ? NULL : new;
    }
    if (member->type != MEMBER_OPTIONAL_OBJECT && member->type != MEMBER_INLINE_FRAME)
        return NULL;
    const void *old = MEMBER_OF(const void *, member, owner);
    const void *new =
        old ? revised(revision, member->shape ? member->shape : &frame_shape, old) : NULL;
    return new == old ? NULL : arena_copy(revision->arena, (const void *)&new, 1, sizeof new);
}

static const void *revised(const struct revision *revision, const struct shape *shape,
                           const void *item)
{
    const struct reviser *reviser = revision->reviser;
    if (shape == &frame_shape)
        return reviser->frame(reviser->context, item);
    char *copy = NULL;
    vec_each(member, shape) {
        const void *bytes = revised_member(revision, member, item);
        if (!bytes)
            continue;
        copy = copy ? copy : arena_copy(revision->arena, item, 1, shape->size);
        memcpy(copy + member->offset, bytes,
               member->type == MEMBER_INLINE ? member->shape->size : member->size);
    }
    item = copy ? copy : item;
    return shape == &slow_call_shape ? reviser->slow_call(reviser->context, item) : item;
}

void snapshot_revise(struct snapshot *snapshot, const struct reviser *reviser)
{
    struct revision revision = {reviser, snapshot->arena};
    *snapshot = *(const struct snapshot *)revised(&revision, &snapshot_shape, snapshot);
}
