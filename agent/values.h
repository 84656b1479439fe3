/* Keeping the fields of a call, and judging them by its row's filter. */
#pragma once

#include "agent/pools.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* A number, or the bytes of a string, which are NULL for a null one. */
struct value_source {
    uint64_t number;
    const void *text;
    size_t text_bytes;
};

/* What a call is given for its fields. Most are numbers, which need no more than their word. */
struct field_sources {
    uint64_t numbers[RECORDING_FIELDS];
    uint32_t text_bits; /* the fields that are in `texts` instead */
    struct value_source texts[RECORDING_FIELDS];
};

static inline struct value_source field_source(const struct field_sources *sources, size_t field)
{
    return sources->text_bits >> field & 1
               ? sources->texts[field]
               : (struct value_source){.number = sources->numbers[field]};
}

/* The recording is cleared under running threads when perfdash leaves, so even what perfdash wrote
 * is kept within bounds. */
static inline struct recorded_field field_at(const struct recorded_capture *capture, size_t index)
{
    struct recorded_field field = capture->fields[index % RECORDING_FIELDS];
    if (field.text_room > RECORDING_LABEL_BYTES ||
        field.text_offset + field.text_room > RECORDING_TEXT_BYTES)
        return (struct recorded_field){RECORDED_MISSING, 0, 0};
    return field;
}

static inline void values_keep(const struct recorded_capture *capture, size_t field,
                               struct value_source source, struct recorded_values *values)
{
    struct recorded_field place = field_at(capture, field);
    if (place.flags & RECORDED_MISSING || (place.flags & RECORDED_TEXT && !source.text))
        return;
    if (place.flags & RECORDED_TEXT) {
        bool is_cut = source.text_bytes > place.text_room;
        source.number = is_cut ? place.text_room : source.text_bytes;
        memcpy(values->text + place.text_offset, source.text, source.number);
        values->cut |= (uint32_t)is_cut << field;
    }
    values->numbers[field] = source.number;
    values->read |= 1U << field;
}

/* Keeps `source` in each field that is the result. */
static inline void values_keep_result(const struct recorded_capture *capture,
                                      struct value_source source, struct recorded_values *values)
{
    for (size_t i = 0; i < capture->field_count && i < RECORDING_FIELDS; i++)
        if (capture->fields[i].flags & RECORDED_RESULT)
            values_keep(capture, i, source, values);
}

/* A field's value, for keeping it somewhere else. */
static inline struct value_source values_get(const struct recorded_capture *capture, size_t field,
                                             const struct recorded_values *values)
{
    field %= RECORDING_FIELDS;
    struct recorded_field place = field_at(capture, field);
    if (!(values->read >> field & 1))
        return (struct value_source){0};
    uint64_t number = values->numbers[field];
    if (!(place.flags & RECORDED_TEXT))
        return (struct value_source){.number = number};
    number = number < place.text_room ? number : place.text_room;
    return (struct value_source){number, values->text + place.text_offset, number};
}

uint64_t values_hash_text(uint64_t key, const char *text, size_t bytes);

/* It is inline since a struct that is passed through memory stalls the CPU. */
static inline uint64_t values_hash(uint64_t seed, struct value_source value)
{
    uint64_t key = pool_key(seed, value.number);
    return value.text_bytes ? values_hash_text(key, value.text, value.text_bytes) : key;
}

bool values_pass(const struct recorded_capture *capture, const struct recorded_values *values);
