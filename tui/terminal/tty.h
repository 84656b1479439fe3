/* The only part that talks to ncurses: canvases go out, and input comes in. */
#pragma once

#include "tui/draw/canvas.h"
#include "tui/terminal/input.h"
#include "tui/theme/theme.h"

struct tty;

struct tty *tty_create(bool mouse, struct error *error);
void tty_destroy(struct tty *tty);

int tty_fd(const struct tty *tty);
/* False once nothing is waiting. */
bool tty_read(struct tty *tty, struct input *input);

/* The size, as last taken over by tty_resize. */
struct rect tty_area(const struct tty *tty);
void tty_resize(struct tty *tty);
/* Sends what differs from the last canvas, or all of it if `repaint`. */
void tty_show(struct tty *tty, const struct canvas *canvas, const struct theme *theme,
              bool repaint);

void tty_suspend(struct tty *tty);
void tty_resume(struct tty *tty);
