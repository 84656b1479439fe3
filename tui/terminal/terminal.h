/* The only part that talks to ncurses: canvases go out, and input comes in. */
#pragma once

#include "tui/draw/canvas.h"
#include "tui/input.h"
#include "tui/theme.h"

struct terminal;

struct terminal *terminal_create(bool mouse, struct error *error);
void terminal_destroy(struct terminal *terminal);

int terminal_fd(const struct terminal *terminal);
/* False once nothing is waiting. */
bool terminal_read(struct terminal *terminal, struct input *input);

/* The size, as last taken over by terminal_resize. */
struct rect terminal_area(const struct terminal *terminal);
void terminal_resize(struct terminal *terminal);
/* Sends what differs from the last canvas, or all of it if `repaint`. */
void terminal_show(struct terminal *terminal, const struct canvas *canvas,
                   const struct theme *theme, bool repaint);

void terminal_suspend(struct terminal *terminal);
void terminal_resume(struct terminal *terminal);
