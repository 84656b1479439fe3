/*
 * A method's *label* tells it from every other method of its assembly. It names the method's row,
 * and is a PROBE for it alone. It is the shortest of these that no other method has:
 *
 *     Shop.Orders.Place
 *     Shop.Orders.Place(int, string)
 *     Shop.Box<T>.Get<U>(int)             also Shop.Money.op_Explicit<int>(Money)
 *     Shop.Orders.Place.lambda#2(int n)   the second of that name, in the compiler's order
 *
 * It does not depend on which methods are probed.
 */
#pragma once

#include "collectors/assembly/methods.h"

/* The caller frees it. */
char *method_label(const struct assembly *assembly, uint32_t token);
/* The third of those forms, whether or not it is the label. The caller frees it. */
char *method_generic_text(const struct assembly *assembly, uint32_t token);
/* Whether the label of another method is this one's name and parameter types. */
bool method_text_is_taken(const struct assembly *assembly, uint32_t token);
/* The PROBE that names it, with its assembly. The caller frees it. */
char *method_probe(const struct assembly *assembly, uint32_t token);
