/* A histogram on a logarithmic axis, with its percentiles marked. */
#pragma once

#include "snapshot/snapshot.h"
#include "tui/draw/canvas.h"

struct histogram_chart {
    const struct figures *figures;
    const struct figures *range;   /* the axis also covers these, and so holds still; or NULL */
    const struct figures *overlay; /* drawn as an outline, scaled to the same area; or NULL */
    bool plain_numbers;            /* the values are not times */
};

void histogram_draw(struct canvas *canvas, struct rect area, const struct histogram_chart *chart);
