/* Layout is arithmetic on rectangles and widths: nothing here draws. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Width and height are never negative. */
struct rect {
    int x, y, width, height;
};

/* Each cuts a strip off `rect`, or as much of it as there is, and returns the strip. */
struct rect rect_cut_top(struct rect *rect, int height);
struct rect rect_cut_bottom(struct rect *rect, int height);
struct rect rect_cut_left(struct rect *rect, int width);
struct rect rect_cut_right(struct rect *rect, int width);
struct rect rect_inset(struct rect rect, int columns, int lines);
bool rect_contains(struct rect rect, int x, int y);

int layout_clamp(int value, int low, int high);

/* One of several things that compete for a line: a column, a part of the header, a key. */
struct slot {
    int width;    /* with the gap beside it */
    int priority; /* the highest number is dropped first, and 0 is never dropped */
    bool dropped;
};

/* Drops slots until the rest fit. Returns the columns left over: negative if they still don't. */
int layout_fit(struct slot *slots, size_t count, int width);
