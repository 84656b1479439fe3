/* The symbols that the dashboard draws, in UTF-8 and in ASCII. Each takes one column. */
#pragma once

#include <stdbool.h>

enum {
    BAR_LEVELS = 8,
    SHADE_LEVELS = 4,
};

struct glyphs {
    bool ascii;
    const char *horizontal, *vertical, *top_left, *top_right, *bottom_left, *bottom_right;
    const char *dotted, *thumb;
    const char *cursor, *open, *closed, *ascending, *descending;
    const char *dot, *ellipsis, *near_floor, *at_least, *paused, *removed, *marked, *overlay;
    const char *meter_full, *meter_empty;
    const char *bars[BAR_LEVELS + 1]; /* by height, from empty */
    const char *shades[SHADE_LEVELS];
};

const struct glyphs *glyphs_get(bool ascii);
