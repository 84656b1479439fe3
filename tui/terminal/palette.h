/* A theme as near as a terminal with few colours, or none, can show it. */
#pragma once

#include "tui/theme/theme.h"

struct paint {
    int foreground, background; /* the terminal's colour numbers; -1 for its defaults */
    bool bold, dim, reverse;
};

/* `colors` is how many the terminal has: 0, 8, 16, 256 or 1 << 24. */
struct paint palette_paint(const struct theme *theme, int colors, unsigned style);
