#include "tests/screen/rig.h"

#include "base/clock.h"

#include <limits.h>
#include <locale.h>
#include <regex.h>
#include <string.h>
#include <time.h>

int rig_prepare(void **state)
{
    (void)state;
    setenv("TZ", "UTC", 1);
    tzset();
    return setlocale(LC_CTYPE, "C.UTF-8") ? 0 : -1;
}

struct rig rig_create(struct tui_options options, const char *name, int seconds)
{
    struct theme theme;
    theme_load_shipped(0, &theme);
    struct rig rig = {dashboard_create(&options, &theme), .name = name, .width = 80, .height = 24};
    rig_tick(&rig, seconds);
    return rig;
}

struct rig rig_live(int seconds)
{
    return rig_create((struct tui_options){.interval_ns = NS_PER_S}, NULL, seconds);
}

void rig_finish(struct rig *rig)
{
    dashboard_destroy(rig->dashboard);
    if (rig->latest)
        snapshot_release(rig->latest);
    free(rig->screen);
}

void rig_show(struct rig *rig, const struct snapshot *snapshot)
{
    dashboard_set_snapshot(rig->dashboard, snapshot, true);
    if (rig->latest)
        snapshot_release(rig->latest);
    rig->latest = snapshot;
}

void rig_tick(struct rig *rig, int seconds)
{
    for (int i = 0; i < seconds; i++)
        rig_show(rig, sample_next(rig->latest, rig->name));
}

void rig_key(struct rig *rig, int key)
{
    dashboard_draw(rig->dashboard, rig->width, rig->height);
    dashboard_input(rig->dashboard, (struct input){.key = key});
}

void rig_type(struct rig *rig, const char *keys)
{
    for (; *keys; keys++)
        rig_key(rig, *keys);
}

void rig_click(struct rig *rig, const char *text)
{
    const char *screen = rig_screen(rig), *place = strstr(screen, text);
    if (!place)
        fail_msg("no %s in:\n%s", text, screen);
    struct input click = {.key = INPUT_CLICK};
    for (const char *at = screen; at < place; at++) {
        click.x = *at == '\n' ? 0 : click.x + ((*at & 0xc0) != 0x80);
        click.y += *at == '\n';
    }
    dashboard_input(rig->dashboard, click);
}

struct tui_command rig_command(struct rig *rig, enum tui_command_kind kind)
{
    struct tui_command command = {0};
    assert_true(dashboard_next_command(rig->dashboard, &command));
    assert_int_equal(command.kind, kind);
    return command;
}

const char *rig_screen(struct rig *rig)
{
    const struct canvas *canvas = dashboard_draw(rig->dashboard, rig->width, rig->height);
    free(rig->screen);
    rig->screen = xcalloc((size_t)(canvas->width + 1) * (size_t)canvas->height + 1, MB_LEN_MAX);
    char *out = rig->screen;
    for (int y = 0; y < canvas->height; y++) {
        for (int x = 0; x < canvas->width; x++) {
            const struct cell *cell = canvas_cell(canvas, x, y);
            if (cell->glyph)
                out += wcrtomb(out, cell->glyph, &(mbstate_t){0});
            if (cell->accent)
                out += wcrtomb(out, cell->accent, &(mbstate_t){0});
        }
        while (out > rig->screen && out[-1] == ' ')
            *--out = '\0';
        *out++ = '\n';
    }
    return rig->screen;
}

bool rig_shows(struct rig *rig, const char *pattern)
{
    regex_t compiled;
    assert_int_equal(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    bool found = regexec(&compiled, rig_screen(rig), 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}
