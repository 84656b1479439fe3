/*
 * Restores the terminal if perfdash crashes or exits in passing. ncurses cannot be called from a
 * signal handler, so the bytes to write are prepared beforehand. One terminal at a time.
 */
#pragma once

#include <termios.h>

void rescue_arm(int fd, const struct termios *modes, const char *bytes);
void rescue_disarm(void);
