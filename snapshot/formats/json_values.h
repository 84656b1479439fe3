/*
 * Single JSON values read into the model, with errors that name their place. Every function takes
 * a NULL or JSON null `json` for "unknown".
 */
#pragma once

#include "snapshot/history.h"

#include <jansson.h>

/* One step of the path to a value. It is put into words only for an error. */
struct place {
    const struct place *outer;
    const char *key; /* NULL in an array */
    size_t index;
};

#define PLACE_KEY(parent, name) (&(struct place){.outer = (parent), .key = (name)})
#define PLACE_INDEX(parent, number) (&(struct place){.outer = (parent), .index = (number)})

struct reader {
    struct arena *arena;
    struct error *error;
};

/* Both give "functions[3].calls: ..." and return false. */
bool reader_fail(struct reader *reader, const struct place *place, const char *format, ...)
    PRINTF_LIKE(3);
bool reader_expected(struct reader *reader, const struct place *place, const char *what,
                     const json_t *found);

bool json_is_absent(const json_t *json);

bool read_count(struct reader *reader, const struct place *place, const json_t *json,
                int64_t largest, int64_t *count);
bool read_real(struct reader *reader, const struct place *place, const json_t *json, double *real);
/* Of either sign; NaN if it is absent. */
bool read_quantity(struct reader *reader, const struct place *place, const json_t *json,
                   double *number);
bool read_flag(struct reader *reader, const struct place *place, const json_t *json, bool *flag);
/* Gives NULL for unknown. */
bool read_text(struct reader *reader, const struct place *place, const json_t *json,
               const char **text);
bool read_time(struct reader *reader, const struct place *place, const json_t *json,
               int64_t *at_ns);
bool read_address(struct reader *reader, const struct place *place, const json_t *json,
                  uint64_t *address);
bool read_histogram(struct reader *reader, const struct place *place, const json_t *json,
                    struct histogram *histogram);
bool read_point(struct reader *reader, const struct place *place, const json_t *json,
                struct history_point *point);

/* These read several keys of `owner`, the object at `place`. */
bool read_fields(struct reader *reader, const struct place *place, const json_t *owner,
                 struct fields *fields);
bool read_split_value(struct reader *reader, const struct place *place, const json_t *owner,
                      struct split *split);
