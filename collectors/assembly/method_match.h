/* The methods of an assembly that a PROBE names: by their names, or by their labels. */
#pragma once

#include "collectors/assembly/methods.h"
#include "collectors/symbols/nearest.h"
#include "collectors/symbols/probe.h"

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
