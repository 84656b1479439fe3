/* What the views share: the data on show, where the user is, and the way out to the caller. */
#pragma once

#include "tui/draw/action.h"
#include "tui/draw/glyphs.h"
#include "tui/model/commands.h"
#include "tui/model/model.h"
#include "tui/widgets/keys.h"

struct view;

struct scene {
    struct model model;
    const struct glyphs *glyphs;
    int64_t interval_ns;
    char *file_name; /* NULL unless a saved file is on show */
    bool has_log, logging;

    struct view *views; /* by view_id */
    /* A tab, and the views that are open over it. */
    enum view_id path[VIEW_COUNT];
    size_t depth;
    uint32_t focus;      /* the row under the cursor, which keys and charts apply to; or 0 */
    uint32_t chosen;     /* the row that the user last moved to: other views open on it; or 0 */
    uint32_t last_split; /* the row that the user last split: it is unfolded; or 0 */

    struct {
        char text[1024];
        enum tui_tone tone;
        int64_t since_ns;
    } message;
    VEC(struct tui_command) commands;
    struct arena *command_arena; /* for what they point to */
};

enum view_id scene_current(const struct scene *scene);
/* False if only a tab is open. */
bool scene_close(struct scene *scene);

bool scene_meets(const struct scene *scene, enum key_need need);
void scene_send(struct scene *scene, struct tui_command command);
void scene_add_probes(struct scene *scene, const char *const *probes, size_t count);
void scene_say(struct scene *scene, enum tui_tone tone, const char *format, ...) PRINTF_LIKE(3);
/* How many tabs are on show. */
enum view_id scene_tab_count(const struct scene *scene);
