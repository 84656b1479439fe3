/* What the two pickers look like: a line to type in, over a listing of what matches. */
#pragma once

#include "tui/widgets/view.h"

/* `hint` shows until something is typed. Returns the listing's panel. */
struct panel picker_draw(struct view *view, struct canvas *canvas, struct rect area,
                         const char *title, const char *hint);
