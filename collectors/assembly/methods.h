/*
 * An assembly's methods as their authors know them.
 *
 * The compiler moves the code of an async method or an iterator into the MoveNext of a *state
 * machine*, a type of its own making. Here the two are one method.
 */
#pragma once

#include "collectors/assembly/assembly.h"
#include "collectors/assembly/members.h"

enum method_kind {
    METHOD_PLAIN,
    METHOD_ASYNC,
    METHOD_ITERATOR,
    METHOD_ASYNC_ITERATOR,
};

struct method {
    const struct assembly *assembly;
    uint32_t token;
    uint32_t code; /* the method that has its code: itself or a MoveNext. 0 if that is not found */
    enum method_kind kind;
};

struct methods VEC_OF(struct method);

struct method method_at(const struct assembly *assembly, uint32_t token);
/* "Shop.Orders.Place". The caller frees these three. */
char *method_name(const struct assembly *assembly, uint32_t token);
/* "Shop.Orders.Place(int id, string note)", or with its types only. */
char *method_text(const struct assembly *assembly, uint32_t token, bool names_parameters);
/* The part of that in brackets. */
char *method_parameters_text(const struct assembly *assembly, uint32_t token,
                             bool names_parameters);
/* Whether it has code that someone wrote, and is no helper of the compiler's making. */
bool method_is_written(const struct assembly *assembly, uint32_t token);
/* "" if it has none. */
const char *method_parameter_name(const struct assembly *assembly, uint32_t token,
                                  uint32_t position);
