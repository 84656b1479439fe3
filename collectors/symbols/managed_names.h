/*
 * The name of a .NET method as its author wrote it, for rows and frames alike. The compiler moves
 * async methods, iterators, lambdas and local functions into types and methods of its own making.
 *
 *     Shop.Orders+<Place>d__3    MoveNext               Shop.Orders.Place
 *     Shop.Orders+<>c            <Place>b__3_0          Shop.Orders.Place.lambda
 *     Shop.Orders                <Place>g__Check|3_1    Shop.Orders.Place.Check
 *     Shop.Cache`1[System.Int32] get_Count              Shop.Cache.get_Count
 */
#pragma once

/* `type` has its namespace, and a `+` before each nested type. Both may be untrusted. The caller
 * frees the result. */
char *managed_method_name(const char *type, const char *method);
