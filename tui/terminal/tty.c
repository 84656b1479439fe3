#include "tui/terminal/tty.h"

#include "tui/terminal/palette.h"
#include "tui/terminal/rescue.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    ESCAPE_DELAY_MS = 25,
    LARGEST_SIDE = 2000,
    MOUSE_QUEUE = 8,
};

struct look {
    bool known;
    attr_t attributes;
    int pair;
};

struct tty {
    FILE *in, *out;
    SCREEN *screen;
    WINDOW *window;
    struct termios modes; /* as they were found */
    int colors;
    bool suspended, hung_up;
    struct input mouse[MOUSE_QUEUE];
    size_t mouse_count;
    struct theme theme; /* what `looks` were worked out for */
    struct look looks[STYLE_COUNT];
};

/* A standard stream may be a pipe, as in `perfdash view -`. */
static FILE *open_stream(int standard_fd, const char *mode, struct error *error)
{
    int fd = isatty(standard_fd) ? fcntl(standard_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                 : open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    FILE *stream = fd >= 0 ? fdopen(fd, mode) : NULL;
    if (!stream)
        error_system(error, errno, "the dashboard needs a terminal");
    if (!stream && fd >= 0)
        close(fd);
    return stream;
}

static const char *capability(const char *name)
{
    const char *value = tigetstr(name);
    return value && (intptr_t)value != -1 ? value : "";
}

static void arm_rescue(const struct tty *tty)
{
    /* Padding such as $<2> is for tputs, and would be printed. */
    static const char *const names[] = {"sgr0", "op", "cnorm", "rmkx", "rmcup"};
    char bytes[256] = "\033[?1006;1000l";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = capability(names[i]);
        size_t used = strlen(bytes);
        snprintf(bytes + used, sizeof(bytes) - used, "%.*s", (int)strcspn(value, "$"), value);
    }
    rescue_arm(fileno(tty->out), &tty->modes, bytes);
}

static bool start_curses(struct tty *tty, struct error *error)
{
    /* A terminal that this machine has no description of is most likely a recent xterm. */
    const char *name = getenv("TERM");
    const char *const types[] = {name && *name ? name : "xterm", "xterm-256color", "vt100"};
    for (size_t i = 0; i < COUNT_OF(types) && !tty->screen; i++)
        tty->screen = newterm(types[i], tty->out, tty->in);
    if (!tty->screen || !*capability("cup"))
        return error_fail(error,
                          "this terminal (TERM=%s) cannot show the dashboard\n"
                          "Set TERM, or use --batch or 'perfdash report' for plain text",
                          name ? name : "");
    tty->window = stdscr;
    return true;
}

static void set_modes(struct tty *tty, bool mouse)
{
    /* Raw, so that Ctrl-C and Ctrl-Z are not sent to a target in our process group. */
    raw();
    noecho();
    nonl();
    curs_set(0);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    keypad(tty->window, true);
    nodelay(tty->window, true);
    leaveok(tty->window, true);
    if (mouse) {
        /* After an event outside the mask, ncurses would block until the next key. */
        mousemask(ALL_MOUSE_EVENTS | REPORT_MOUSE_POSITION, NULL);
        mouseinterval(0);
    }
    const char *no_color = getenv("NO_COLOR");
    if (!(no_color && *no_color) && has_colors() && start_color() == OK) {
        use_default_colors();
        tty->colors = COLORS;
    }
}

struct tty *tty_create(bool mouse, struct error *error)
{
    struct tty *tty = xcalloc(1, sizeof(*tty));
    tty->in = open_stream(STDIN_FILENO, "r", error);
    tty->out = tty->in ? open_stream(STDOUT_FILENO, "w", error) : NULL;
    if (tty->out)
        tcgetattr(fileno(tty->out), &tty->modes);
    if (!tty->out || !start_curses(tty, error)) {
        tty_destroy(tty);
        return NULL;
    }
    arm_rescue(tty);
    set_modes(tty, mouse);
    tty_resize(tty);
    return tty;
}

void tty_destroy(struct tty *tty)
{
    if (!tty)
        return;
    if (tty->screen) {
        tty_suspend(tty);
        delscreen(tty->screen);
    }
    if (tty->in)
        fclose(tty->in);
    if (tty->out)
        fclose(tty->out);
    free(tty);
}

int tty_fd(const struct tty *tty)
{
    return fileno(tty->in);
}

/* One KEY_MOUSE stands for all the events that came together. They come out newest first. */
static void take_mouse_events(struct tty *tty)
{
    const mmask_t click = BUTTON1_PRESSED | BUTTON1_CLICKED | BUTTON1_DOUBLE_CLICKED;
    MEVENT event;
    for (size_t i = 0; i < COUNT_OF(tty->mouse) && getmouse(&event) == OK; i++) {
        struct input input = {0, event.x, event.y};
        if (event.bstate & click)
            input.key = INPUT_CLICK;
        else if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
            input.key = event.bstate & BUTTON4_PRESSED ? INPUT_WHEEL_UP : INPUT_WHEEL_DOWN;
        if (input.key)
            tty->mouse[tty->mouse_count++] = input;
    }
}

static struct input translate_function_key(wint_t code)
{
    static const struct {
        wint_t code;
        int key;
    } keys[] = {
        {KEY_UP, INPUT_UP},
        {KEY_DOWN, INPUT_DOWN},
        {KEY_LEFT, INPUT_LEFT},
        {KEY_RIGHT, INPUT_RIGHT},
        {KEY_PPAGE, INPUT_PAGE_UP},
        {KEY_NPAGE, INPUT_PAGE_DOWN},
        {KEY_HOME, INPUT_HOME},
        {KEY_END, INPUT_END},
        {KEY_BTAB, INPUT_BACK_TAB},
        {KEY_ENTER, INPUT_ENTER},
        {KEY_BACKSPACE, INPUT_BACKSPACE},
        {KEY_F(1), INPUT_F1},
        {KEY_F(3), INPUT_F3},
        {KEY_F(4), INPUT_F4},
        {KEY_F(5), INPUT_F5},
        {KEY_F(6), INPUT_F6},
        {KEY_F(10), INPUT_F10},
        {KEY_RESIZE, INPUT_RESIZE},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].code == code)
            return (struct input){.key = keys[i].key};
    return (struct input){0};
}

static struct input translate_character(wint_t code)
{
    if (code == '\r')
        return (struct input){.key = INPUT_ENTER};
    return (struct input){.key = code == '\b' ? INPUT_BACKSPACE : (int)code};
}

bool tty_read(struct tty *tty, struct input *input)
{
    if (tty->hung_up || tty->suspended)
        return false;
    struct pollfd watch = {.fd = tty_fd(tty), .events = POLLIN};
    if (poll(&watch, 1, 0) > 0 && (watch.revents & (POLLHUP | POLLERR | POLLNVAL))) {
        tty->hung_up = true;
        *input = (struct input){.key = INPUT_HANG_UP};
        return true;
    }
    do {
        if (tty->mouse_count > 0) {
            *input = tty->mouse[--tty->mouse_count];
            break;
        }
        wint_t code = 0;
        int kind = wget_wch(tty->window, &code);
        if (kind == ERR)
            return false;
        if (kind == KEY_CODE_YES && code == KEY_MOUSE)
            take_mouse_events(tty);
        *input = kind == KEY_CODE_YES ? translate_function_key(code) : translate_character(code);
    } while (input->key == 0);
    return true;
}

struct rect tty_area(const struct tty *tty)
{
    return (struct rect){0, 0, getmaxx(tty->window), getmaxy(tty->window)};
}

void tty_resize(struct tty *tty)
{
    struct winsize size;
    if (tty->suspended || ioctl(fileno(tty->out), TIOCGWINSZ, &size) != 0 || size.ws_row == 0 ||
        size.ws_col == 0)
        return;
    /* This also follows a SIGCONT, and a shell changes the modes while a job is stopped. */
    reset_prog_mode();
    resize_term(MIN(size.ws_row, LARGEST_SIDE), MIN(size.ws_col, LARGEST_SIDE));
    clearok(tty->window, true);
}

static const struct look *look_of(struct tty *tty, unsigned style)
{
    struct look *look = &tty->looks[style];
    if (!look->known) {
        struct paint paint = palette_paint(&tty->theme, tty->colors, style);
        look->known = true;
        look->attributes =
            (paint.bold ? A_BOLD : 0) | (paint.dim ? A_DIM : 0) | (paint.reverse ? A_REVERSE : 0);
        int pair = tty->colors ? alloc_pair(paint.foreground, paint.background) : 0;
        look->pair = MAX(pair, 0);
    }
    return look;
}

void tty_show(struct tty *tty, const struct canvas *canvas, const struct theme *theme, bool repaint)
{
    if (tty->suspended || tty->hung_up)
        return;
    if (memcmp(theme, &tty->theme, sizeof(*theme)) != 0) {
        tty->theme = *theme;
        memset(tty->looks, 0, sizeof(tty->looks));
    }
    for (int y = 0; y < canvas->height; y++) {
        for (int x = 0; x < canvas->width; x++) {
            const struct cell *cell = canvas_cell(canvas, x, y);
            if (cell->glyph == 0)
                continue;
            const struct look *look = look_of(tty, cell->style);
            const wchar_t text[] = {cell->glyph, cell->accent, L'\0'};
            cchar_t character;
            setcchar(&character, text, look->attributes, 0, &look->pair);
            mvwadd_wch(tty->window, y, x, &character);
        }
    }
    if (repaint)
        clearok(tty->window, true);
    wrefresh(tty->window);
}

void tty_suspend(struct tty *tty)
{
    if (tty->suspended)
        return;
    tty->suspended = true;
    endwin();
    rescue_disarm();
}

void tty_resume(struct tty *tty)
{

    tty->suspended = false;
    arm_rescue(tty);
    doupdate();
    tty_resize(tty);
}
