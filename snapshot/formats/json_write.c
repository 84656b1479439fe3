/* The file is written an item at a time, one to a line, so no tree of the whole is ever built. */
#include "snapshot/formats/json.h"

#include "base/vec.h"
#include "snapshot/formats/json_build.h"

static void write_list(FILE *stream, struct json_builder *builder, const struct member *member,
                       struct any_list list)
{
    fprintf(stream, ",\n\"%s\": [", member->key);
    for (size_t i = 0; i < list.count && !ferror(stream); i++) {
        fputs(i ? ",\n" : "\n", stream);
        json_emit(stream, json_from_shape(builder, member->shape, member_item(member, list, i)));
    }
    fputs(list.count ? "\n]" : "]", stream);
}

static void write_small_member(FILE *stream, struct json_builder *builder,
                               const struct member *member)
{
    json_t *object = json_object();
    json_set_member(builder, object, member, builder->snapshot);
    json_t *value = json_object_get(object, member->key);
    if (value) {
        fprintf(stream, ",\n\"%s\": ", member->key);
        json_emit(stream, json_incref(value));
    }
    json_decref(object);
}

bool snapshot_write_json_within(FILE *stream, const struct snapshot *snapshot, size_t limit_bytes,
                                struct error *error)
{
    struct json_builder builder = {0};
    if (!json_fit(snapshot, limit_bytes, &builder.caps))
        return error_fail(error, "the snapshot is too large for a file, however it is trimmed");
    struct snapshot *noted = snapshot_copy(snapshot);
    char *note = json_caps_note(builder.caps);
    if (note)
        snapshot_add_note(noted, note);
    free(note);
    builder.snapshot = noted;

    fprintf(stream, "{\n\"format\": \"%s\",\n\"version\": %d", SNAPSHOT_FORMAT, SNAPSHOT_VERSION);
    vec_each(member, &snapshot_shape) {
        if (member->type == MEMBER_HISTORY || member->type == MEMBER_LIST)
            write_list(stream, &builder, member, json_capped_list(builder.caps, member, noted));
        else
            write_small_member(stream, &builder, member);
    }
    fputs("\n}\n", stream);
    json_builder_finish(&builder);
    snapshot_release(noted);
    return true;
}

bool snapshot_write_json(FILE *stream, const void *snapshot, struct error *error)
{
    return snapshot_write_json_within(stream, snapshot, SNAPSHOT_MAX_BYTES, error);
}
