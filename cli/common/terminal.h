/* What every command with a dashboard shares: the options for its looks, and job control. */
#pragma once

#include "cli/common/options.h"
#include "tui/tui.h"

/* --theme, --ascii and --no-mouse. */
extern const struct option_spec terminal_options[];

/* Sets `theme`, `ascii` and `mouse`, and leaves the rest zero. */
struct tui_options terminal_read_options(const struct arguments *arguments);
/* For --ascii, and outside UTF-8 locales. */
bool terminal_wants_ascii(const struct arguments *arguments);
/* Whether there is a terminal that a dashboard can be drawn on. */
bool terminal_is_usable(void);
/* Acts on SIGWINCH, SIGTSTP and SIGCONT, and ignores other signals. */
void terminal_handle_signal(struct tui *tui, int signal);
/* Answers TUI_SUSPEND. Returns once the process is continued. */
void terminal_suspend(struct tui *tui);
/* Whether the `revents` of tui_fd say that the terminal has gone. */
bool terminal_is_gone(short revents);
