#include "collectors/runtimes/dotnet/payload.h"

#include "base/clock.h"
#include "base/memory.h"
#include "collectors/runtimes/dotnet/utf16.h"
#include "snapshot/value.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A time is in units of 100 ns since 1601. */
#define TICKS_AT_1970 INT64_C(116444736000000000)

enum {
    MOST_SHOWN_BYTES = 64,
    MOST_STEPS = 1 << 16, /* arrays of empty objects take no bytes */
};

/* The description does not tell these, which depend on how the event was written. WriteEvent has
 * overloads for `int` and `long`, which widen smaller integers, and it widens enumerations. */
struct widths {
    uint8_t boolean, character, least_integer;
};

struct decoder {
    struct bytes rest;
    struct widths widths;
    struct payload_room *room;
    size_t count, used, steps;
    bool failed, is_full;
};

static struct bytes take(struct decoder *decoder, size_t size)
{
    struct bytes taken = bytes_slice(decoder->rest, 0, size);
    decoder->failed |= taken.size != size;
    decoder->rest = bytes_from(decoder->rest, size);
    return taken;
}

static uint64_t take_number(struct decoder *decoder, size_t size)
{
    return bytes_number(take(decoder, size), 0, size);
}

/* A text is built at the end of the room, from pieces. There is always a byte for its NUL. */
static size_t begin_text(struct decoder *decoder)
{
    decoder->is_full = false;
    return decoder->used;
}

static struct value end_text(struct decoder *decoder, size_t start)
{
    decoder->room->text[decoder->used] = '\0';
    decoder->used += decoder->used + 1 < PAYLOAD_TEXT_BYTES;
    return (struct value){VALUE_TEXT, .cut = decoder->is_full, .text = decoder->room->text + start};
}

PRINTF_LIKE(2) static void append(struct decoder *decoder, const char *format, ...)
{
    size_t room = PAYLOAD_TEXT_BYTES - decoder->used;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(decoder->room->text + decoder->used, room, format, arguments);
    va_end(arguments);
    decoder->is_full |= length >= room;
    decoder->used += length < room ? length : 0;
}

static void append_utf16(struct decoder *decoder, struct bytes string)
{
    bool cut = false;
    decoder->used += utf16_to_utf8(string, decoder->room->text + decoder->used,
                                   PAYLOAD_TEXT_BYTES - decoder->used, &cut);
    decoder->is_full |= cut;
}

static void append_hex(struct decoder *decoder, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        append(decoder, "%02x", bytes.data[i]);
}

static void append_guid(struct decoder *decoder)
{
    struct bytes guid = take(decoder, 16);
    append(decoder, "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-", bytes_number(guid, 0, 4),
           bytes_number(guid, 4, 2), bytes_number(guid, 6, 2));
    append_hex(decoder, bytes_slice(guid, 8, 2));
    append(decoder, "-");
    append_hex(decoder, bytes_from(guid, 10));
}

static void append_time(struct decoder *decoder)
{
    uint64_t ticks = take_number(decoder, 8);
    if (ticks - TICKS_AT_1970 < INT64_MAX / 100)
        append(decoder, "%s", clock_format_iso((int64_t)(ticks - TICKS_AT_1970) * 100, 3).text);
    else
        append(decoder, "%" PRIu64, ticks);
}

static bool is_number(enum type_code type)
{
    return type == TYPE_BOOLEAN || (type >= TYPE_INT8 && type <= TYPE_DECIMAL);
}

static struct value take_real(struct decoder *decoder, enum type_code type)
{
    if (type == TYPE_FLOAT)
        return value_of_float_bits((uint32_t)take_number(decoder, sizeof(float)));
    return (struct value){VALUE_REAL, .number = take_number(decoder, sizeof(double))};
}

static struct value take_numeric(struct decoder *decoder, enum type_code type)
{
    if (type == TYPE_BOOLEAN)
        return (struct value){VALUE_BOOLEAN,
                              .number = take_number(decoder, decoder->widths.boolean) != 0};
    if (type >= TYPE_FLOAT)
        return take_real(decoder, type);
    size_t size = (size_t)1 << (((unsigned)type - TYPE_INT8) / 2 % 4);
    uint64_t number = take_number(decoder, size);
    uint64_t sign = UINT64_C(1) << ((8 * size - 1) % 64);
    bool is_unsigned = (type - TYPE_INT8) % 2;
    for (size_t i = size; i < decoder->widths.least_integer; i++)
        decoder->failed |= take_number(decoder, 1) != (!is_unsigned && number & sign ? 0xff : 0);
    if (is_unsigned)
        return (struct value){VALUE_UNSIGNED, .number = number};
    return (struct value){VALUE_SIGNED, .number = (number ^ sign) - sign};
}

static const struct trace_field *after(const struct trace_field *field)
{
    return field + 1 + field->descendants;
}

static bool may_go_on(struct decoder *decoder)
{
    decoder->failed |= ++decoder->steps > MOST_STEPS;
    return !decoder->failed;
}

/* NOLINTNEXTLINE(misc-no-recursion): descriptions are shallow */
static void append_value(struct decoder *decoder, const struct trace_field *field)
{
    struct bytes string = {0};
    if (is_number(field->type)) {
        struct value value = take_numeric(decoder, field->type);
        char *text = value_format(&value);
        append(decoder, "%s", text);
        free(text);
    } else if (field->type == TYPE_STRING) {
        decoder->failed |= !utf16_take(&decoder->rest, &string);
        append_utf16(decoder, string);
    } else if (field->type == TYPE_CHAR) {
        append_utf16(decoder, bytes_slice(take(decoder, decoder->widths.character), 0, 2));
    } else if (field->type == TYPE_GUID) {
        append_guid(decoder);
    } else if (field->type == TYPE_DATE_TIME) {
        append_time(decoder);
    } else {
        bool is_array = field->type == TYPE_ARRAY;
        uint64_t count = is_array ? take_number(decoder, 2) : UINT64_MAX;
        const struct trace_field *inner = field + 1;
        append(decoder, is_array ? "[" : "{");
        for (uint64_t i = 0; i < count && inner < after(field) && may_go_on(decoder); i++) {
            append(decoder, "%s", i ? ", " : "");
            append_value(decoder, inner);
            inner = is_array ? inner : after(inner);
        }
        append(decoder, is_array ? "]" : "}");
    }
}

static struct value take_value(struct decoder *decoder, const struct trace_field *field)
{
    if (is_number(field->type))
        return take_numeric(decoder, field->type);
    size_t start = begin_text(decoder);
    append_value(decoder, field);
    return end_text(decoder, start);
}

static void add(struct decoder *decoder, const char *name, struct value value)
{
    if (decoder->count < PAYLOAD_MOST_FIELDS)
        decoder->room->fields[decoder->count++] = (struct field){name, value};
}

static bool is_dictionary(const struct trace_field *field)
{
    return field->type == TYPE_ARRAY && field->descendants == 3 && field[1].type == TYPE_OBJECT &&
           field[2].type == TYPE_STRING && strcmp(field[2].name, "Key") == 0;
}

static void take_dictionary(struct decoder *decoder, const struct trace_field *field)
{
    for (uint64_t left = take_number(decoder, 2); left && may_go_on(decoder); left--) {
        const char *key = take_value(decoder, &field[2]).text;
        add(decoder, key, take_value(decoder, &field[3]));
    }
}

static void take_fields(struct decoder *decoder, const struct trace_type *type)
{
    for (size_t i = 0; i < type->field_count && !decoder->failed; i++) {
        const struct trace_field *field = &type->fields[i];
        if (field->type == TYPE_OBJECT)
            continue; /* its members follow */
        if (is_dictionary(field))
            take_dictionary(decoder, field);
        else
            add(decoder, field->name, take_value(decoder, field));
        i += field->descendants;
    }
}

struct fields payload_describe(const struct trace_type *type, struct payload_room *room)
{
    struct decoder decoder = {.room = room};
    for (size_t i = 0; i < type->field_count; i++) {
        const struct trace_field *field = &type->fields[i];
        if (field->type == TYPE_OBJECT)
            continue;
        if (!is_dictionary(field))
            add(&decoder, field->name, (struct value){0});
        i += field->descendants;
    }
    return (struct fields){room->fields, decoder.count};
}

/* The runtime does not describe an event that has a byte[], which it writes after a length. */
static struct fields decode_undescribed(struct bytes payload, struct payload_room *room)
{
    struct decoder decoder = {.room = room};
    if (bytes_number(payload, 0, 4) + 4 == payload.size)
        payload = bytes_from(payload, 4);
    append_hex(&decoder, bytes_slice(payload, 0, MIN(payload.size, MOST_SHOWN_BYTES)));
    decoder.is_full = payload.size > MOST_SHOWN_BYTES;
    add(&decoder, "data", end_text(&decoder, 0));
    return (struct fields){room->fields, decoder.count};
}

/* The widths are right when the fields take exactly the whole payload. */
struct fields payload_decode(const struct trace_event *event, struct payload_room *room)
{
    static const struct widths choices[] = {{4, 2, 1}, {1, 2, 1}, {4, 2, 4}, {4, 4, 4}, {4, 8, 8}};
    if (!event->type->field_count && event->payload.size)
        return decode_undescribed(event->payload, room);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct decoder decoder = {event->payload, choices[i], .room = room};
        take_fields(&decoder, event->type);
        if (!decoder.failed && (!decoder.rest.size || event->type->may_have_more))
            return (struct fields){room->fields, decoder.count};
    }
    return payload_describe(event->type, room);
}
