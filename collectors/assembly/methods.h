/*
 * An assembly's methods as their authors know them, and those that a PROBE names.
 *
 * The compiler moves the code of an async method or an iterator into the MoveNext of a *state
 * machine*, a type of its own making. Here the two are one method.
 */
#pragma once

#include "collectors/assembly/assembly.h"
#include "collectors/assembly/members.h"
#include "collectors/symbols/nearest.h"
#include "collectors/symbols/probe.h"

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
/* "Shop.Orders.Place". The caller frees these two. */
char *method_name(const struct assembly *assembly, uint32_t token);
/* "Shop.Orders.Place(int id, string note)", or with its types only. */
char *method_text(const struct assembly *assembly, uint32_t token, bool names_parameters);
/* The PROBE that names it. The caller frees it. */
char *method_probe(const struct assembly *assembly, uint32_t token);
/* Whether it has code that someone wrote, and is no helper of the compiler's making. */
bool method_is_written(const struct assembly *assembly, uint32_t token);
/* "" if it has none. */
const char *method_parameter_name(const struct assembly *assembly, uint32_t token,
                                  uint32_t position);

/*
 * Appends those that `probe` names. A property is also known by its own name, and a constructor by
 * its type's. A name without a wildcard may leave out namespace and type, and one with a wildcard
 * in front fits anything: so those two are sought in the framework only if an assembly is given.
 * Every name that is tried is offered to `nearest`, unless that is NULL.
 */
void methods_match(const struct assembly *assembly, const struct probe *probe,
                   struct methods *methods, struct nearest *nearest);
/* Whether the probe's MODULE, if it has one, is this assembly. */
bool methods_are_sought_in(const char *assembly_name, const struct probe *probe);
/* Whether it is written as .NET's names are: with a dot or a capital, and in no shared library. */
bool probe_looks_managed(const struct probe *probe);
