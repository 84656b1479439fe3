/* Keeping the fields of a call, and judging them by its row's filter. */
#pragma once

#include "agent/recording.h"

#include <stdbool.h>
#include <stddef.h>

/* A number, or the bytes of a string, which are NULL for a null one. */
struct value_source {
    uint64_t number;
    const void *text;
    size_t text_bytes;
};

void values_keep(const struct recorded_capture *capture, size_t field, struct value_source source,
                 struct recorded_values *values);
/* Keeps `source` in each field that is the result. */
void values_keep_result(const struct recorded_capture *capture, struct value_source source,
                        struct recorded_values *values);
/* A field's value, for keeping it somewhere else. */
struct value_source values_get(const struct recorded_capture *capture, size_t field,
                               const struct recorded_values *values);
uint64_t values_hash(uint64_t seed, struct value_source value);
bool values_pass(const struct recorded_capture *capture, const struct recorded_values *values);
