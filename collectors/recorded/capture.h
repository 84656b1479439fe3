/* A row's fields, filter and split as the recorder takes them; and their values as it gives them.
 */
#pragma once

#include "agent/recording.h"
#include "base/bytes.h"
#include "collectors/rows/live_row.h"

/* How a runtime keeps its strings. */
struct text_codec {
    size_t unit_bytes;
    /* Writes at most strlen(text) units, and returns how many. */
    size_t (*encode)(const char *text, void *units);
    /* Writes UTF-8 with a NUL. */
    size_t (*decode)(struct bytes units, char *text, size_t capacity, bool *cut);
};

/* The row's fields must be bound. */
bool capture_build(struct recorded_capture *capture, const struct live_row *row,
                   const struct text_codec *codec, struct error *error);

/* A field's value from what the recorder has kept, which is untrusted. */
struct value capture_value(const struct field_spec *spec, const struct text_codec *codec,
                           uint64_t number, struct bytes room, bool is_cut, struct arena *arena);
/* An open call has no result. */
struct fields capture_fields(const struct recorded_capture *capture, const struct live_row *row,
                             const struct text_codec *codec, const struct recorded_values *values,
                             bool is_open, struct arena *arena);
