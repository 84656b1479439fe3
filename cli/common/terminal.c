#include "cli/common/terminal.h"

#include "cli/common/signals.h"

#include <langinfo.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

const struct option_spec terminal_options[] = {
    {.help = "Looks"},
    {"theme", 0, "NAME|FILE", "colours: a shipped theme, or a btop theme file"},
    {"ascii", 0, NULL, "draw with ASCII characters only"},
    {"no-mouse", 0, NULL, "leave the mouse to the terminal"},
    {0},
};

bool terminal_wants_ascii(const struct arguments *arguments)
{
    return arguments_has(arguments, "ascii") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
}

struct tui_options terminal_read_options(const struct arguments *arguments)
{
    return (struct tui_options){
        .theme = arguments_value(arguments, "theme"),
        .ascii = terminal_wants_ascii(arguments),
        .mouse = !arguments_has(arguments, "no-mouse"),
    };
}

bool terminal_is_usable(void)
{
    const char *type = getenv("TERM");
    return isatty(STDOUT_FILENO) && type && *type && strcmp(type, "dumb") != 0;
}

void terminal_handle_signal(struct tui *tui, int signal)
{
    if (signal == SIGTSTP) {
        tui_suspend(tui);
        signals_stop_self();
        tui_resume(tui);
    } else if (signal == SIGWINCH || signal == SIGCONT) {
        tui_resize(tui);
    }
}

void terminal_suspend(struct tui *tui)
{
    /* As the terminal driver would: the shell takes over only once the whole job has stopped. */
    tui_suspend(tui);
    kill(0, SIGTSTP);
    signals_stop_self();
    tui_resume(tui);
}

bool terminal_is_gone(short revents)
{
    return revents & (POLLHUP | POLLERR | POLLNVAL);
}
