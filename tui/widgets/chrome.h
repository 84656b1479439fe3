/* What surrounds every view: the header, the tabs, messages and the footer. */
#pragma once

#include "tui/widgets/view.h"

/* Each draws at one edge of `area` and cuts off what it took. */
void chrome_draw_header(const struct scene *scene, struct canvas *canvas, struct rect *area);
void chrome_draw_tabs(const struct scene *scene, struct canvas *canvas, struct rect *area);
void chrome_draw_footer(const struct scene *scene, struct canvas *canvas, struct rect *area);
/* In place of the footer, while a filter is being typed. */
void chrome_draw_prompt(const struct view *view, struct canvas *canvas, struct rect *area);
/* It lies over the bottom of the view, so that nothing moves when it comes or goes. */
void chrome_draw_message(const struct scene *scene, struct canvas *canvas, struct rect area);

/* The end of what has been typed, and a cursor. */
void chrome_write_typing(struct pen *pen, const char *text);
