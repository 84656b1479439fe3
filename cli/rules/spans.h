/*
 * The points of a span, as text: `accept..parsed..reply%return`. `a|b` gives alternatives for one
 * point, and `%optional` marks one that the program need not have.
 */
#pragma once

#include "collectors/rows/selection.h"

/* Each of these keeps the points of the other kind, so they may come in either order. */
bool span_parse_points(struct span_rule *span, const char *text, struct arena *arena,
                       struct error *error);
bool span_parse_cancel(struct span_rule *span, const char *text, struct arena *arena,
                       struct error *error);

/* Text that the function above reads back; "" if there are no such points. */
const char *span_describe_points(const struct span_rule *span, struct arena *arena);
const char *span_describe_cancel(const struct span_rule *span, struct arena *arena);

/* A key is FIELD or thread+FIELD. Notes which of them in `span`, and returns the FIELD. */
const char *span_take_key_scope(struct span_rule *span, const char *text);
/* NULL if it has none. */
const char *span_describe_key(const struct span_rule *span, struct arena *arena);
