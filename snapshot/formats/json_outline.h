/*
 * A JSON object read piece by piece. jansson's tree takes over ten times the memory of its text,
 * so the long lists at the top level are only split here, and their items parsed one at a time.
 * Syntax and limits are this file's business; what the values mean is not.
 */
#pragma once

#include "base/error.h"

#include <jansson.h>

struct json_outline {
    const char *text;
    size_t size;
    json_t *root; /* in a deferred list, each item is an offset for json_outline_item */
};

/* `defers` tells which keys of the top level hold such lists. Finish it after a failure too. */
bool json_outline_init(struct json_outline *outline, const char *text, size_t size,
                       bool (*defers)(const char *key), struct error *error);
void json_outline_finish(struct json_outline *outline);

/* A new reference. Integers that jansson cannot hold arrive as strings of their digits. */
json_t *json_outline_item(const struct json_outline *outline, const json_t *offset,
                          struct error *error);
