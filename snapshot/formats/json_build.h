/* Parts of the model as jansson values, for the writers of JSON. */
#pragma once

#include "base/table.h"
#include "snapshot/formats/json_fit.h"

#include <jansson.h>
#include <stdio.h>

struct json_builder {
    const struct snapshot *snapshot;
    struct json_caps caps;
    struct table frames; /* stacks share most of their frames, so each is built once */
};

void json_builder_finish(struct json_builder *builder);

/* Each returns a new reference, and none fails on what jansson would refuse. */
json_t *json_from_text(const char *text);
json_t *json_from_count(int64_t count);
json_t *json_from_real(double real);
/* Of either sign. A whole number keeps all its digits. */
json_t *json_from_quantity(double number);
/* [low, high] */
json_t *json_from_range(struct estimate estimate);
json_t *json_from_shape(struct json_builder *builder, const struct shape *shape, const void *item);
/* Sets the key or keys of one member of `owner`. */
void json_set_member(struct json_builder *builder, json_t *object, const struct member *member,
                     const void *owner);

/* Takes over `value`. `key` is valid UTF-8. */
void json_put(json_t *object, const char *key, json_t *value);
/* Writes `value` on one line, with nothing that a terminal would act on, and releases it. */
void json_emit(FILE *stream, json_t *value);
