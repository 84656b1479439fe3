/* Chooses the process to attach to. */
#include "base/units.h"
#include "tui/model/fuzzy.h"
#include "tui/views/views.h"
#include "tui/widgets/picker.h"

#include <stdio.h>
#include <string.h>

enum {
    PID,
    NAME,
    USER,
    CPU,
    MEMORY,
    THREADS,
    COMMAND,
};

static const struct column columns[] = {
    [PID] = {"PID", 7, 0, 0, 0, NULL},
    [NAME] = {"NAME", 15, 0, COLUMN_TEXT, 0, NULL},
    [USER] = {"USER", 9, 3, COLUMN_TEXT, 0, NULL},
    [CPU] = {"CPU", 6, 1, 0, 0, NULL},
    [MEMORY] = {"MEM", 6, 4, 0, 0, NULL},
    [THREADS] = {"THR", 4, 5, 0, 0, NULL},
    [COMMAND] = {"COMMAND", 12, 2, COLUMN_TEXT | COLUMN_MAIN, 0, NULL},
    {0},
};

struct state {
    const struct process_list *processes;
    struct fuzzy_index names;
};

static void finish(struct view *view)
{
    struct state *state = view->state;
    if (state->processes)
        arena_release(state->processes->arena);
    fuzzy_finish(&state->names);
}

void process_picker_set(struct view *view, const struct process_list *processes)
{
    struct state *state = view->state;
    arena_retain(processes->arena);
    finish(view);
    state->processes = processes;
    vec_each(process, &processes->entries)
        fuzzy_add(&state->names, process->name);
    view_invalidate(view);
}

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct process_entry *process = line->item;
    switch (column) {
    case PID:
        return datum_whole(DATUM_NUMBER, process->pid);
    case NAME:
        return datum_text(process->name, INK_TITLE);
    case USER:
        return datum_text(process->user, INK_MUTED);
    case CPU:
        return datum_real(DATUM_PERCENT, process->cpu_share);
    case MEMORY:
        return datum_whole(DATUM_COUNT, process->resident_bytes);
    case THREADS:
        return datum_whole(DATUM_COUNT, process->threads);
    default:
        return datum_text(process->command, INK_MUTED);
    }
}

static void enter(struct view *view)
{
    scene_send(view->scene, (struct tui_command){.kind = TUI_WANT_PROCESSES});
}

static int score(const struct view *view, size_t index, const char *query)
{
    const struct state *state = view->state;
    const struct process_entry *process = &state->processes->entries.items[index];
    char pid[16];
    snprintf(pid, sizeof(pid), "%d", process->pid);
    if (strncmp(pid, query, strlen(query)) == 0)
        return FUZZY_BEST + (strcmp(pid, query) == 0);
    int by_name = fuzzy_score(&state->names, index, query, strlen(query));
    return by_name ? by_name : VIEW_ADMITS(view, process->command, process->user);
}

/* Equal matches stay in the list's order: the busiest first. */
static int compare_matches(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->item, b->item);
}

static void build(struct view *view)
{
    const struct state *state = view->state;
    struct lines *lines = &view->listing.lines;
    char *query = fuzzy_lower(view->filter);
    for (size_t i = 0; state->processes && i < state->processes->entries.count; i++) {
        const struct process_entry *process = &state->processes->entries.items[i];
        int weight = score(view, i, query);
        if (weight > 0)
            vec_push(lines,
                     (struct line){(uint64_t)process->pid, .weight = weight, .item = process});
    }
    free(query);
    vec_sort(lines, compare_matches);
    listing_sort(&view->listing, lines);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct state *state = view->state;
    struct panel panel =
        picker_draw(view, canvas, area, "Choose a process", "type part of its name, or its pid");
    if (!state->processes)
        panel_notice(canvas, panel.inside, "Looking for processes", "");
    else
        view_explain_empty(view, canvas, panel.inside, "No process can be attached to",
                           "Run perfdash with sudo to see those of other users.");
}

static bool act(struct view *view, struct request request)
{
    const struct line *line = listing_selected(&view->listing);
    if ((request.action != ACTION_OPEN && request.action != ACTION_MARK) || !line)
        return false;
    scene_send(view->scene, (struct tui_command){TUI_CHOOSE_PROCESS, .pid = (int)line->key});
    scene_close(view->scene);
    return true;
}

const struct view_type process_picker_view = {
    .title = "Processes",
    .state_size = sizeof(struct state),
    .is_picker = true,
    .columns = columns,
    .sort = -1,
    .cell = cell,
    .enter = enter,
    .build = build,
    .draw = draw,
    .act = act,
    .finish = finish,
};
