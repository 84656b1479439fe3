/*
 * What a function's debug information says of the fields of a rule: those that are given by a path,
 * and those that count the source's parameters.
 */
#pragma once

#include "collectors/arguments/lookup.h"
#include "collectors/rows/selection.h"

struct source_fields {
    struct image *image;
    struct signature *signature; /* NULL if there is no debug information, or no need for it */
    struct error error;          /* why there is none */
    bool counts_parameters;      /* otherwise NAME:TYPE entries count argument registers */
};

void source_fields_init(struct source_fields *source, struct code_point point,
                        const struct probe_rule *rule);
void source_fields_finish(struct source_fields *source);

/* Whether the field is found through debug information, and not by a register or a symbol. */
bool source_fields_cover(const struct source_fields *source, const struct field_spec *spec);
/* For a field that is covered. It fails if the path is wrong. Enumerators go to `arena`. */
bool source_fields_read(struct source_fields *source, const struct field_spec *spec,
                        struct arena *arena, struct reading *reading, struct error *error);

/* Stores a step for each `->OFFSET` of the field, and returns their number. */
uint8_t source_fields_hops(const struct field_spec *spec, struct pd_step *steps);
