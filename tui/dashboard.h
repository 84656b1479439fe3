/* All of the dashboard but the terminal: input changes it, and it draws itself on a canvas. */
#pragma once

#include "tui/terminal/input.h"
#include "tui/theme/theme.h"
#include "tui/widgets/view.h"

struct dashboard {
    struct scene scene;
    struct view views[VIEW_COUNT];
    struct canvas canvas;
    struct theme theme, own_theme;
    char *question; /* why an agent is needed, until the user answers; or NULL */
    bool typing;    /* a filter */
    bool repaint;   /* the terminal may hold something else than was sent */
    enum view_id drawn;
    size_t commands_taken;
};

struct dashboard *dashboard_create(const struct tui_options *options, const struct theme *theme);
void dashboard_destroy(struct dashboard *dashboard);

void dashboard_set_snapshot(struct dashboard *dashboard, const struct snapshot *snapshot,
                            bool ends_interval);
void dashboard_input(struct dashboard *dashboard, struct input input);
bool dashboard_next_command(struct dashboard *dashboard, struct tui_command *command);
const struct canvas *dashboard_draw(struct dashboard *dashboard, int width, int height);
