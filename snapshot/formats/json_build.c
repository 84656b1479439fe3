#include "snapshot/formats/json_build.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/vec.h"
#include "snapshot/history.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    FRAMES_REMEMBERED = 4096
};

void json_builder_finish(struct json_builder *builder)
{
    table_each(entry, &builder->frames)
        json_decref(entry->value);
    table_finish(&builder->frames);
}

void json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) != 0)
        abort(); /* out of memory: better no file than one with a part missing */
}

static void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        abort();
}

void json_emit(FILE *stream, json_t *value)
{
    /* jansson passes DEL through even when asked for ASCII. It can only occur inside a string. */
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII |
                                       JSON_REAL_PRECISION(DBL_DIG));
    if (!text)
        abort();
    const char *rest = text;
    for (const char *del; (del = strchr(rest, 0x7f)); rest = del + 1)
        fprintf(stream, "%.*s\\u007F", (int)(del - rest), rest);
    fputs(rest, stream);
    free(text);
    json_decref(value);
}

json_t *json_from_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (!string) {
        char *valid = text_valid_utf8(text, strlen(text));
        string = json_string(valid);
        free(valid);
    }
    return string;
}

json_t *json_from_count(int64_t count)
{
    return count < 0 ? json_null() : json_integer(count);
}

json_t *json_from_real(double real)
{
    /* More digits of a measured figure would only make the file larger. */
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", real);
    return isfinite(real) && real >= 0 ? json_real(strtod(digits, NULL)) : json_null();
}

json_t *json_from_quantity(double number)
{
    if (!isfinite(number))
        return json_null();
    return fabs(number) < 0x1p63 && number == floor(number) ? json_integer((json_int_t)number)
                                                            : json_real(number);
}

json_t *json_from_range(struct estimate estimate)
{
    json_t *array = json_array();
    append(array, json_from_real(MAX(estimate.low, 0)));
    append(array, json_from_real(estimate.high));
    return array;
}

static json_t *from_owned_text(char *text)
{
    json_t *string = json_from_text(text);
    free(text);
    return string;
}

/* Numbers past 2^63 become strings of digits, as most JSON libraries could not read them. */
static json_t *from_value(const struct value *value)
{
    if (value->kind == VALUE_UNREADABLE)
        return json_null();
    if (value->kind == VALUE_SIGNED ||
        (value->kind == VALUE_UNSIGNED && value->number <= INT64_MAX))
        return json_integer((json_int_t)value->number);
    if (value->kind == VALUE_BOOLEAN)
        return json_boolean(value->number);
    if (value->kind == VALUE_REAL && isfinite(value_real(value)))
        return json_real(value_real(value));
    return from_owned_text(value_format(value));
}

/* Tools may sort an object's keys, so the order of the arguments is also kept as a list. */
static void set_fields(json_t *object, const struct fields *fields)
{
    json_t *values = json_object();
    json_put(object, "fields", values);
    if (!fields->count)
        return;
    json_t *order = json_array();
    json_t *cut = json_array();
    vec_each(field, fields) {
        json_t *name = json_from_text(field->name);
        if (!json_object_get(values, json_string_value(name))) {
            json_put(values, json_string_value(name), from_value(&field->value));
            append(order, json_incref(name));
            if (field->value.kind == VALUE_TEXT && field->value.cut)
                append(cut, json_incref(name));
        }
        json_decref(name);
    }
    if (json_array_size(order) > 1)
        json_put(object, "field_order", json_incref(order));
    if (json_array_size(cut))
        json_put(object, "cut_fields", json_incref(cut));
    json_decref(order);
    json_decref(cut);
}

/* Sets "value" and the keys that go with it. */
static void json_set_split_value(json_t *object, const struct split *split)
{
    bool unreadable = !split->other && split->value.kind == VALUE_UNREADABLE;
    json_put(object, "value", unreadable ? json_null() : from_owned_text(split_format(split)));
    if (split->other)
        json_put(object, "other", json_true());
    else if (split->value.kind == VALUE_TEXT && split->value.cut)
        json_put(object, "cut", json_true());
}

static json_t *from_bucket(const struct bucket *bucket)
{
    json_t *array = json_array();
    append(array, json_integer(bucket->from_ns));
    append(array, json_integer(bucket->to_ns));
    append(array, json_integer(bucket->count));
    return array;
}

/* [row_id, rate], and with completed calls their figures and pairs of band and count. */
static json_t *from_point(const struct history_point *point)
{
    json_t *array = json_array();
    append(array, json_integer(point->row_id));
    append(array, json_from_real(point->rate));
    if (!point->completed && !point->max_at_least)
        return array;
    const int64_t figures[] = {point->completed, point->total_ns, point->p50_ns, point->p99_ns,
                               point->max_ns};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        append(array, json_from_count(figures[i]));
    vec_each(band, &point->bands) {
        append(array, json_integer(band->band));
        append(array, json_integer(band->count));
    }
    return array;
}

/* A point has no room for more numbers, so its period lists the rows whose figures are bounds. */
static void set_bounds(json_t *object, const struct history_period *period)
{
    json_t *rates = json_array();
    json_t *maxima = json_array();
    vec_each(point, &period->points) {
        if (point->rate_at_least)
            append(rates, json_integer(point->row_id));
        if (point->max_at_least)
            append(maxima, json_integer(point->row_id));
    }
    if (json_array_size(rates))
        json_put(object, "rate_at_least", json_incref(rates));
    if (json_array_size(maxima))
        json_put(object, "max_at_least", json_incref(maxima));
    json_decref(rates);
    json_decref(maxima);
}

static json_t *from_frame(struct json_builder *builder, const struct frame *frame)
{
    json_t *object = table_get(&builder->frames, (uintptr_t)frame);
    if (!object) {
        if (builder->frames.count >= FRAMES_REMEMBERED)
            json_builder_finish(builder);
        object = json_from_shape(builder, &frame_shape, frame);
        table_put(&builder->frames, (uintptr_t)frame, object);
    }
    return json_incref(object);
}

static json_t *from_deadlock(const struct deadlock *circle)
{
    json_t *array = json_array();
    vec_each(tid, circle)
        append(array, json_from_count(*tid));
    return array;
}

static json_t *from_item(struct json_builder *builder, const struct member *member,
                         struct any_list list, size_t index)
{
    if (member->type == MEMBER_TEXTS)
        return json_from_text(((const char *const *)list.items)[index]);
    if (member->type == MEMBER_HISTOGRAM)
        return from_bucket((const struct bucket *)list.items + index);
    if (member->type == MEMBER_DEADLOCKS)
        return from_deadlock((const struct deadlock *)list.items + index);
    if (member->type == MEMBER_POINTS)
        return from_point((const struct history_point *)list.items + index);
    if (member->shape == &frame_shape)
        return from_frame(builder, member_item(member, list, index));
    return json_from_shape(builder, member->shape, member_item(member, list, index));
}

static json_t *from_list(struct json_builder *builder, const struct member *member,
                         struct any_list list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        append(array, from_item(builder, member, list, i));
    return array;
}

static json_t *from_losses(const int64_t *lost)
{
    json_t *object = json_object();
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        json_put(object, loss_name(loss), json_from_count(lost[loss]));
    return object;
}

static json_t *from_member(struct json_builder *builder, const struct member *member,
                           const void *owner)
{
    const void *place = (const char *)owner + member->offset;
    switch (member->type) {
    case MEMBER_COUNT:
        return json_from_count(*(const int64_t *)place);
    case MEMBER_INT:
        return json_from_count(*(const int *)place);
    case MEMBER_ID:
        return json_integer(*(const uint32_t *)place);
    case MEMBER_ADDRESS:
        return from_owned_text(xprintf("0x%" PRIx64, *(const uint64_t *)place));
    case MEMBER_REAL:
        return json_from_real(*(const double *)place);
    case MEMBER_QUANTITY:
        return json_from_quantity(*(const double *)place);
    case MEMBER_FLAG:
        return json_boolean(*(const bool *)place);
    case MEMBER_TIME: {
        int64_t at_ns = *(const int64_t *)place;
        return at_ns < 0 ? json_null()
                         : json_string(clock_format_iso(at_ns, member->decimals).text);
    }
    case MEMBER_CHOICE:
        return json_string(member->names[member_choice(member, owner)]);
    case MEMBER_TEXT:
        return json_from_text(*(const char *const *)place ? *(const char *const *)place : "");
    case MEMBER_OPTIONAL_TEXT:
        return json_from_text(*(const char *const *)place);
    case MEMBER_OBJECT:
        return json_from_shape(builder, member->shape, place);
    case MEMBER_OPTIONAL_OBJECT:
        place = *(const void *const *)place;
        return place ? json_from_shape(builder, member->shape, place) : json_null();
    case MEMBER_LOSSES:
        return from_losses(place);
    case MEMBER_DERIVED_COUNT:
        return json_from_count(member->derive_count(owner));
    case MEMBER_DERIVED_FLAG:
        return json_boolean(member->derive_count(owner));
    case MEMBER_DERIVED_REAL:
        return json_from_real(member->derive_estimate(owner, builder->snapshot).value);
    case MEMBER_DERIVED_RANGE:
        return json_from_range(member->derive_estimate(owner, builder->snapshot));
    default:
        return from_list(builder, member, json_capped_list(builder->caps, member, owner));
    }
}

static bool is_empty(const struct member *member, const void *owner)
{
    if (member->applies)
        return !member->applies(owner);
    switch (member->type) {
    case MEMBER_TEXTS:
    case MEMBER_LIST:
    case MEMBER_POINTERS:
        return member_list(member, owner).count == 0;
    case MEMBER_OBJECT: {
        const struct figures *figures = &MEMBER_OF(const struct figures, member, owner);
        return figures->calls <= 0 && figures->completed <= 0;
    }
    default: {
        const uint64_t zero = 0;
        return memcmp((const char *)owner + member->offset, &zero, member->size) == 0;
    }
    }
}

static void set_members(struct json_builder *builder, json_t *object, const struct shape *shape,
                        const void *item)
{
    struct figures known;
    if (shape == &figures_shape && ((const struct figures *)item)->completed == 0) {
        known = *(const struct figures *)item;
        known.min_ns = known.max_ns = UNKNOWN;
        if (figures_only_counted(&known))
            known.total_ns = known.self_ns = UNKNOWN;
        item = &known;
    }
    vec_each(member, shape)
        json_set_member(builder, object, member, item);
    if (shape == &period_shape)
        set_bounds(object, item);
}

void json_set_member(struct json_builder *builder, json_t *object, const struct member *member,
                     const void *owner)
{
    if (member->type == MEMBER_INLINE)
        set_members(builder, object, member->shape, (const char *)owner + member->offset);
    else if (member->type == MEMBER_INLINE_FRAME)
        set_members(builder, object, &frame_shape, MEMBER_OF(const struct frame *, member, owner));
    else if (member->type == MEMBER_FIELDS)
        set_fields(object, &MEMBER_OF(const struct fields, member, owner));
    else if (member->type == MEMBER_SPLIT_VALUE)
        json_set_split_value(object, owner);
    else if (!member->sparse || !is_empty(member, owner))
        json_put(object, member->key, from_member(builder, member, owner));
}

json_t *json_from_shape(struct json_builder *builder, const struct shape *shape, const void *item)
{
    json_t *object = json_object();
    set_members(builder, object, shape, item);
    return object;
}
