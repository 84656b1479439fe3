#include "tui/tui.h"

#include "tui/dashboard.h"
#include "tui/terminal/tty.h"
#include "tui/views/views.h"

#include <langinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct tui {
    struct tty *tty;
    struct dashboard *dashboard;
    bool changed; /* since it was last drawn */
};

bool tui_check_options(const struct tui_options *options, struct error *error)
{
    struct theme theme;
    return theme_load(options->theme, &theme, error);
}

struct tui *tui_create(const struct tui_options *options, struct error *error)
{
    struct theme theme;
    if (!theme_load(options->theme, &theme, error))
        return NULL;
    struct tty *tty = tty_create(options->mouse, error);
    if (!tty)
        return NULL;
    struct tui_options usable = *options;
    /* The console's fonts have neither braille nor part blocks. */
    const char *type = getenv("TERM");
    usable.ascii |=
        strcmp(nl_langinfo(CODESET), "UTF-8") != 0 || (type && strcmp(type, "linux") == 0);

    struct tui *tui = xcalloc(1, sizeof(*tui));
    *tui = (struct tui){tty, dashboard_create(&usable, &theme), true};
    return tui;
}

void tui_destroy(struct tui *tui)
{
    if (!tui)
        return;
    tty_destroy(tui->tty);
    dashboard_destroy(tui->dashboard);
    free(tui);
}

int tui_fd(const struct tui *tui)
{
    return tty_fd(tui->tty);
}

/* The scene, for a change that needs drawing. */
static struct scene *change(struct tui *tui)
{
    tui->changed = true;
    return &tui->dashboard->scene;
}

bool tui_next_command(struct tui *tui, struct tui_command *command)
{
    struct input input;
    while (!dashboard_next_command(tui->dashboard, command)) {
        if (!tty_read(tui->tty, &input))
            return false;
        /* A click is meant for the screen that the keys before it led to. */
        if (input.key == INPUT_CLICK)
            tui_draw(tui);
        tui->changed = true;
        if (input.key != INPUT_RESIZE)
            dashboard_input(tui->dashboard, input);
    }
    return true;
}

void tui_draw(struct tui *tui)
{
    if (!tui->changed)
        return;
    struct dashboard *dashboard = tui->dashboard;
    struct rect area = tty_area(tui->tty);
    tty_show(tui->tty, dashboard_draw(dashboard, area.width, area.height), &dashboard->theme,
             dashboard->repaint);
    tui->changed = dashboard->repaint = false;
}

void tui_resize(struct tui *tui)
{
    tty_resize(tui->tty);
    tui->changed = true;
}

void tui_suspend(struct tui *tui)
{
    tty_suspend(tui->tty);
}

void tui_resume(struct tui *tui)
{
    tty_resume(tui->tty);
    tui->changed = true;
}

void tui_set_snapshot(struct tui *tui, const struct snapshot *snapshot, bool ends_interval)
{
    dashboard_set_snapshot(tui->dashboard, snapshot, ends_interval);
    tui->changed = true;
}

void tui_set_comparison(struct tui *tui, const struct snapshot *old, const char *file_name)
{
    model_set_comparison(&change(tui)->model, old, file_name);
}

void tui_set_processes(struct tui *tui, const struct process_list *processes)
{
    process_picker_set(&change(tui)->views[VIEW_PROCESS_PICKER], processes);
}

void tui_set_parameters(struct tui *tui, const struct parameter_listing *listing)
{
    parameters_view_set(&change(tui)->views[VIEW_PARAMETERS], listing);
}

void tui_set_catalog(struct tui *tui, const struct catalog *catalog,
                     const struct tui_preset_offer *offers, size_t offer_count)
{
    function_picker_set(&change(tui)->views[VIEW_FUNCTION_PICKER], catalog, offers, offer_count);
}

void tui_open_process_picker(struct tui *tui)
{
    struct scene *scene = change(tui);
    view_show(scene, VIEW_FUNCTIONS);
    view_show(scene, VIEW_PROCESS_PICKER);
}

void tui_open_function_picker(struct tui *tui)
{
    view_show(change(tui), VIEW_FUNCTION_PICKER);
}

void tui_ask_for_agent(struct tui *tui, const char *reason)
{
    change(tui);
    free(tui->dashboard->question);
    tui->dashboard->question = xstrdup(reason);
}

void tui_set_logging(struct tui *tui, bool on)
{
    change(tui)->logging = on;
}

void tui_message(struct tui *tui, enum tui_tone tone, const char *format, ...)
{
    char text[sizeof(tui->dashboard->scene.message.text)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    scene_say(change(tui), tone, "%s", text);
}
