#include "snapshot/formats/json.h"

#include "base/file.h"
#include "base/vec.h"
#include "snapshot/formats/json_mend.h"
#include "snapshot/formats/json_outline.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

static bool read_members(struct reader *reader, const struct place *place, const json_t *object,
                         const struct shape *shape, void *item);

static bool read_object(struct reader *reader, const struct place *place, const json_t *json,
                        const struct shape *shape, void *item)
{
    if (!json_is_object(json))
        return reader_expected(reader, place, "an object", json);
    return read_members(reader, place, json, shape, item);
}

static size_t item_size(const struct member *member)
{
    if (member->type == MEMBER_LIST)
        return member->shape->size;
    if (member->type == MEMBER_DEADLOCKS)
        return sizeof(struct deadlock);
    return member->type == MEMBER_POINTS ? sizeof(struct history_point) : sizeof(void *);
}

static bool read_deadlock(struct reader *reader, const struct place *place, const json_t *json,
                          struct deadlock *circle)
{
    if (!json_array_size(json))
        return reader_expected(reader, place, "an array of thread ids", json);
    int *tids = arena_new(reader->arena, int, json_array_size(json));
    *circle = (struct deadlock){tids, json_array_size(json)};
    for (size_t i = 0; i < circle->count; i++) {
        int64_t tid = 0;
        if (!read_count(reader, PLACE_INDEX(place, i), json_array_get(json, i), INT_MAX, &tid))
            return false;
        tids[i] = (int)tid;
    }
    return true;
}

static bool read_item(struct reader *reader, const struct place *place, const json_t *json,
                      const struct member *member, void *slot)
{
    if (member->type == MEMBER_POINTS)
        return read_point(reader, place, json, slot);
    if (member->type == MEMBER_DEADLOCKS)
        return read_deadlock(reader, place, json, slot);
    if (member->type == MEMBER_TEXTS)
        return json_is_string(json) ? read_text(reader, place, json, slot)
                                    : reader_expected(reader, place, "a string", json);
    if (member->type == MEMBER_LIST)
        return read_object(reader, place, json, member->shape, slot);
    void *item = arena_alloc(reader->arena, 1, member->shape->size);
    *(void **)slot = item;
    if (member->shape == &period_shape)
        ((struct history_period *)item)->arena = reader->arena;
    return read_object(reader, place, json, member->shape, item);
}

/* With an `outline`, the array holds offsets into it in place of the items. */
static bool read_list(struct reader *reader, const struct place *place, const json_t *json,
                      const struct json_outline *outline, const struct member *member, void *owner)
{
    if (json_is_absent(json) && !member->required)
        return true;
    if (!json_is_array(json))
        return reader_expected(reader, place, "an array", json);
    size_t count = json_array_size(json);
    if (!count)
        return true;
    char *items = arena_alloc(reader->arena, count, item_size(member));
    for (size_t i = 0; i < count; i++) {
        json_t *item = json_array_get(json, i);
        item = outline ? json_outline_item(outline, item, reader->error) : json_incref(item);
        bool ok = item && read_item(reader, PLACE_INDEX(place, i), item, member,
                                    items + i * item_size(member));
        json_decref(item);
        if (!ok)
            return false;
    }
    if (member->type == MEMBER_HISTORY) {
        struct history *history = arena_new(reader->arena, struct history, 1);
        history->periods.items = (void *)items;
        history->periods.count = count;
        MEMBER_OF(const struct history *, member, owner) = history;
    } else {
        member_set_list(member, owner, (struct any_list){items, count});
    }
    return true;
}

static bool read_choice(struct reader *reader, const struct place *place, const json_t *json,
                        const struct member *member, void *owner)
{
    if (json_is_absent(json))
        return true;
    char names[128] = "";
    for (unsigned i = 0; member->names[i]; i++) {
        if (json_is_string(json) && strcmp(json_string_value(json), member->names[i]) == 0) {
            member_set_choice(member, owner, i);
            return true;
        }
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s\"%s\"", i ? " or " : "", member->names[i]);
    }
    return reader_expected(reader, place, names, json);
}

static bool read_losses(struct reader *reader, const struct place *place, const json_t *json,
                        int64_t *lost)
{
    if (!json_is_absent(json) && !json_is_object(json))
        return reader_expected(reader, place, "an object", json);
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        const json_t *count = json_object_get(json, loss_name(loss));
        if (count &&
            !read_count(reader, PLACE_KEY(place, loss_name(loss)), count, INT64_MAX, &lost[loss]))
            return false;
    }
    return true;
}

static bool read_small_count(struct reader *reader, const struct place *place, const json_t *json,
                             const struct member *member, void *owner)
{
    int64_t count = 0;
    if (!read_count(reader, place, json, INT_MAX, &count))
        return false;
    if (member->type == MEMBER_ID)
        MEMBER_OF(uint32_t, member, owner) = (uint32_t)MAX(count, 0);
    else
        MEMBER_OF(int, member, owner) = (int)count;
    return true;
}

static bool read_range(struct reader *reader, const struct place *place, const json_t *json)
{
    if (!json_is_absent(json) && json_array_size(json) != 2)
        return reader_fail(reader, place, "a range is two numbers: [low, high or null]");
    return read_real(reader, PLACE_INDEX(place, 0), json_array_get(json, 0), &(double){0}) &&
           read_real(reader, PLACE_INDEX(place, 1), json_array_get(json, 1), &(double){0});
}

/* Derived figures are worked out afresh, but a wrong one still shows that the file is damaged. */
static bool read_one_key(struct reader *reader, const struct place *place, const json_t *json,
                         const struct member *member, void *owner)
{
    void *slot = (char *)owner + member->offset;
    switch (member->type) {
    case MEMBER_COUNT:
        return read_count(reader, place, json, INT64_MAX, slot);
    case MEMBER_DERIVED_COUNT:
        return read_count(reader, place, json, INT64_MAX, &(int64_t){0});
    case MEMBER_INT:
    case MEMBER_ID:
        return read_small_count(reader, place, json, member, owner);
    case MEMBER_ADDRESS:
        return read_address(reader, place, json, slot);
    case MEMBER_REAL:
        return read_real(reader, place, json, slot);
    case MEMBER_QUANTITY:
        return read_quantity(reader, place, json, slot);
    case MEMBER_DERIVED_REAL:
        return read_real(reader, place, json, &(double){0});
    case MEMBER_DERIVED_RANGE:
        return read_range(reader, place, json);
    case MEMBER_FLAG:
        return read_flag(reader, place, json, slot);
    case MEMBER_DERIVED_FLAG:
        return read_flag(reader, place, json, &(bool){false});
    case MEMBER_TIME:
        return read_time(reader, place, json, slot);
    case MEMBER_CHOICE:
        return read_choice(reader, place, json, member, owner);
    case MEMBER_TEXT:
        *(const char **)slot = "";
        return json_is_absent(json) || read_text(reader, place, json, slot);
    case MEMBER_OPTIONAL_TEXT:
        return read_text(reader, place, json, slot);
    case MEMBER_OBJECT:
        return json_is_absent(json) ? read_members(reader, place, NULL, member->shape, slot)
                                    : read_object(reader, place, json, member->shape, slot);
    case MEMBER_OPTIONAL_OBJECT:
        return json_is_absent(json) || read_item(reader, place, json, member, slot);
    case MEMBER_HISTOGRAM:
        return read_histogram(reader, place, json, slot);
    case MEMBER_LOSSES:
        return read_losses(reader, place, json, slot);
    default:
        return read_list(reader, place, json, NULL, member, owner);
    }
}

static bool read_member(struct reader *reader, const struct place *place, const json_t *object,
                        const struct member *member, void *owner)
{
    void *slot = (char *)owner + member->offset;
    if (member->type == MEMBER_INLINE)
        return read_members(reader, place, object, member->shape, slot);
    if (member->type == MEMBER_FIELDS)
        return read_fields(reader, place, object, slot);
    if (member->type == MEMBER_SPLIT_VALUE)
        return read_split_value(reader, place, object, owner);
    if (member->type == MEMBER_INLINE_FRAME) {
        struct frame *frame = arena_new(reader->arena, struct frame, 1);
        *(const struct frame **)slot = frame;
        return read_members(reader, place, object, &frame_shape, frame);
    }
    const json_t *json = json_object_get(object, member->key);
    if (member->required && json_is_absent(json))
        return reader_expected(reader, PLACE_KEY(place, member->key),
                               member->type == MEMBER_TEXT ? "a string" : "a whole number", json);
    if (member->sparse && !json)
        return true;
    return read_one_key(reader, PLACE_KEY(place, member->key), json, member, owner);
}

static bool read_members(struct reader *reader, const struct place *place, const json_t *object,
                         const struct shape *shape, void *item)
{
    vec_each(member, shape) {
        if (!read_member(reader, place, object, member, item))
            return false;
    }
    mend_item(shape, item, object);
    return true;
}

static bool is_long_list(const struct member *member)
{
    return member->type == MEMBER_LIST || member->type == MEMBER_HISTORY;
}

static bool names_long_list(const char *key)
{
    vec_each(member, &snapshot_shape) {
        if (strcmp(member->key, key) == 0)
            return is_long_list(member);
    }
    return false;
}

static bool check_format(struct reader *reader, const json_t *root)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, SNAPSHOT_FORMAT) != 0)
        return error_usage(reader->error,
                           "not a perfdash snapshot: its \"format\" is not \"" SNAPSHOT_FORMAT
                           "\"");
    const struct place *place = PLACE_KEY(NULL, "version");
    const json_t *json = json_object_get(root, "version");
    int64_t version = 0;
    if (!read_count(reader, place, json, INT64_MAX, &version))
        return false;
    if (version > SNAPSHOT_VERSION)
        return error_usage(reader->error,
                           "version %" PRId64 " is newer than this perfdash reads (version %d); "
                           "upgrade perfdash",
                           version, SNAPSHOT_VERSION);
    return version == SNAPSHOT_VERSION || reader_expected(reader, place, "1", json);
}

static bool read_snapshot(struct reader *reader, const struct json_outline *outline,
                          struct snapshot *snapshot)
{
    vec_each(member, &snapshot_shape) {
        bool ok = is_long_list(member) ? read_list(reader, PLACE_KEY(NULL, member->key),
                                                   json_object_get(outline->root, member->key),
                                                   outline, member, snapshot)
                                       : read_member(reader, NULL, outline->root, member, snapshot);
        if (!ok)
            return false;
    }
    return mend_snapshot(reader, snapshot);
}

const struct snapshot *snapshot_parse(const char *text, size_t size, struct error *error)
{
    struct snapshot *snapshot = snapshot_create();
    struct reader reader = {snapshot->arena, error};
    struct json_outline outline;
    if (!json_outline_init(&outline, text, size, names_long_list, error) ||
        !check_format(&reader, outline.root) || !read_snapshot(&reader, &outline, snapshot)) {
        snapshot_release(snapshot);
        snapshot = NULL;
    }
    json_outline_finish(&outline);
    return snapshot;
}

const struct snapshot *snapshot_load(const char *path, struct error *error)
{
    size_t size = 0;
    char *text = file_read_text(path, SNAPSHOT_MAX_BYTES, &size, error);
    if (!text)
        return NULL;
    const struct snapshot *snapshot = snapshot_parse(text, size, error);
    if (!snapshot)
        error_prefix(error, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
    free(text);
    return snapshot;
}
