/* From a path to what it names in one function. */
#pragma once

#include "collectors/arguments/object.h"

/* One function, ready for paths to be looked up in it. */
struct signature *lookup_open(struct code_point point, struct error *error);

/* The object lasts as long as the signature. An error lists the names that there are. */
bool lookup_object(struct signature *signature, const char *path, struct object *object,
                   struct error *error);
/* The same, for an object that must be one value. Its enumerators are in `arena`. */
bool lookup_reading(struct signature *signature, const char *path, struct arena *arena,
                    struct reading *reading, struct error *error);
/* See arguments_list. */
bool lookup_list(struct signature *signature, const char *path, struct arena *arena,
                 struct parameters *list, struct error *error);
