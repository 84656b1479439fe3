/* Function names in too little room. What tells one from another is usually at the end. */
#pragma once

#include "tui/draw/canvas.h"

/*
 * Writes `name` in at most `width` columns. Template arguments go first, the innermost before the
 * others; then the outer scopes; then the middle of what is left.
 */
void pen_name(struct pen *pen, unsigned style, const char *name, int width);
