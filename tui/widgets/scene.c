#include "tui/widgets/scene.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>

enum view_id scene_current(const struct scene *scene)
{
    return scene->path[scene->depth];
}

bool scene_close(struct scene *scene)
{
    if (scene->depth == 0)
        return false;
    scene->depth--;
    return true;
}

bool scene_meets(const struct scene *scene, enum key_need need)
{
    const struct snapshot *latest = scene->model.live.now;
    if (need == NEEDS_TARGET)
        return !scene->model.from_file && !(latest && latest->target.exited);
    return need != NEEDS_LOG || scene->has_log;
}

void scene_send(struct scene *scene, struct tui_command command)
{
    vec_push(&scene->commands, command);
}

void scene_add_probes(struct scene *scene, const char *const *probes, size_t count)
{
    const char **copies = arena_new(scene->command_arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        copies[i] = arena_strdup(scene->command_arena, probes[i]);
    scene_send(scene, (struct tui_command){TUI_ADD_PROBES, .probes = {copies, count}});
    if (scene->model.paused)
        model_toggle_pause(&scene->model);
}

void scene_say(struct scene *scene, enum tui_tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(scene->message.text, sizeof(scene->message.text), format, arguments);
    va_end(arguments);
    scene->message.tone = tone;
    scene->message.since_ns = clock_monotonic_ns();
}

enum view_id scene_tab_count(const struct scene *scene)
{
    bool has_counters = scene->model.now && scene->model.now->counters.count > 0;
    return has_counters || scene->path[0] == VIEW_COUNTERS ? TAB_COUNT : VIEW_COUNTERS;
}
