#include "tui/dashboard.h"

#include "base/clock.h"
#include "tui/views/views.h"
#include "tui/widgets/chrome.h"

enum {
    LEAST_WIDTH = 40,
    LEAST_HEIGHT = 8,
    MESSAGE_S = 8,
};

static const struct view_type *const view_types[VIEW_COUNT] = {
    [VIEW_FUNCTIONS] = &functions_view,
    [VIEW_SLOWEST] = &slowest_view,
    [VIEW_IN_FLIGHT] = &in_flight_view,
    [VIEW_TREE] = &tree_view,
    [VIEW_THREADS] = &threads_view,
    [VIEW_EVENTS] = &events_view,
    [VIEW_HEAT_MAP] = &heat_map_view,
    [VIEW_COUNTERS] = &counters_view,
    [VIEW_DETAIL] = &detail_view,
    [VIEW_CALLERS] = &callers_view,
    [VIEW_EVENT_TAIL] = &event_tail_view,
    [VIEW_PARAMETERS] = &parameters_view,
    [VIEW_CONDITION] = &condition_view,
    [VIEW_SORT_MENU] = &sort_menu_view,
    [VIEW_HELP] = &help_view,
    [VIEW_PROCESS_PICKER] = &process_picker_view,
    [VIEW_FUNCTION_PICKER] = &function_picker_view,
};

struct dashboard *dashboard_create(const struct tui_options *options, const struct theme *theme)
{
    struct dashboard *dashboard = xcalloc(1, sizeof(*dashboard));
    dashboard->theme = dashboard->own_theme = *theme;
    struct scene *scene = &dashboard->scene;
    *scene = (struct scene){
        .glyphs = glyphs_get(options->ascii),
        .interval_ns = options->interval_ns,
        .file_name = options->file_name ? xstrdup(options->file_name) : NULL,
        .has_log = options->has_log,
        .logging = options->has_log,
        .views = dashboard->views,
        .command_arena = arena_create(),
    };
    model_init(&scene->model, options->interval_ns == 0);
    for (int id = 0; id < VIEW_COUNT; id++)
        view_init(&dashboard->views[id], view_types[id], scene);
    return dashboard;
}

void dashboard_destroy(struct dashboard *dashboard)
{
    if (!dashboard)
        return;
    for (int id = 0; id < VIEW_COUNT; id++)
        view_finish(&dashboard->views[id]);
    model_finish(&dashboard->scene.model);
    vec_finish(&dashboard->scene.commands);
    arena_release(dashboard->scene.command_arena);
    free(dashboard->scene.file_name);
    free(dashboard->question);
    canvas_finish(&dashboard->canvas);
    free(dashboard);
}

void dashboard_set_snapshot(struct dashboard *dashboard, const struct snapshot *snapshot,
                            bool ends_interval)
{
    struct scene *scene = &dashboard->scene;
    bool only_events = snapshot->functions.count + snapshot->spans.count == 0;
    if (!scene->model.now && only_events && snapshot->events.count > 0)
        scene->path[0] = VIEW_EVENTS;
    /* Counters appear with the target's first report, which may be after the first snapshot. */
    bool was_empty = !scene->model.live.now || snapshot_is_empty(scene->model.live.now);
    if (was_empty && only_events && !snapshot->events.count && snapshot->counters.count)
        scene->path[0] = VIEW_COUNTERS;
    model_set_snapshot(&scene->model, snapshot, ends_interval);
    /* Anything but news stays until a key says that it was seen. */
    if (scene->message.tone == TUI_INFO &&
        clock_monotonic_ns() - scene->message.since_ns > MESSAGE_S * NS_PER_S)
        scene->message.text[0] = '\0';
}

bool dashboard_next_command(struct dashboard *dashboard, struct tui_command *command)
{
    struct scene *scene = &dashboard->scene;
    if (dashboard->commands_taken < scene->commands.count) {
        *command = scene->commands.items[dashboard->commands_taken++];
        return true;
    }
    if (dashboard->commands_taken > 0) {
        dashboard->commands_taken = scene->commands.count = 0;
        arena_release(scene->command_arena);
        scene->command_arena = arena_create();
    }
    return false;
}

static struct view *current_view(struct dashboard *dashboard)
{
    return &dashboard->views[scene_current(&dashboard->scene)];
}

static void send(struct scene *scene, enum tui_command_kind kind)
{
    scene_send(scene, (struct tui_command){.kind = kind});
}

/* The row that a key applies to. Says so if there is none. */
static uint32_t take_focus(struct view *view)
{
    const struct line *line = listing_selected(&view->listing);
    uint32_t id = view->type->columns ? (line ? line->row_id : 0) : view->scene->focus;
    if (!id) {
        scene_say(view->scene, TUI_INFO, "Select a function first.");
        return 0;
    }
    listing_select(&view->listing, view->listing.cursor);
    view->scene->chosen = id;
    return id;
}

static void remove_probe(struct view *view)
{
    struct scene *scene = view->scene;
    uint32_t id = take_focus(view);
    const struct row *row = snapshot_row(scene->model.live.now, id);
    const struct event *event = snapshot_event(scene->model.live.now, id);
    if (!row && !event)
        return;
    scene_send(scene, (struct tui_command){TUI_REMOVE, .row_id = id});
    scene_say(scene, TUI_INFO,
              "Removed the probe on %.200s. Its figures stay; press a to add it again.",
              row ? row->name : event->name);
}

static void drill_down(struct view *view)
{
    struct scene *scene = view->scene;
    const struct row_stats *stats = model_row(&scene->model, take_focus(view));
    if (!stats)
        return;
    if (stats->is_span) {
        scene_say(scene, TUI_INFO, "A span has steps, not callees. Select a function.");
        return;
    }
    scene_send(scene, (struct tui_command){TUI_ADD_CALLEES, .row_id = stats->row->id});
    model_expect_callees(&scene->model);
    scene->views[VIEW_TREE].variant = false;
    scene->views[VIEW_TREE].filter[0] = '\0';
    view_show(scene, VIEW_TREE);
}

/* Goes through the rows in the order of the Functions view. */
static void step_focus(struct scene *scene, int step)
{
    struct view *functions = &scene->views[VIEW_FUNCTIONS];
    struct listing *listing = &functions->listing;
    view_update(functions);
    listing_seek(listing, scene->focus);
    for (long i = (long)listing->cursor; i >= 0 && i < (long)listing->lines.count; i += step) {
        uint32_t id = listing->lines.items[i].row_id;
        if (id && id != scene->focus) {
            listing_select(listing, (size_t)i);
            scene->focus = scene->chosen = id;
            view_invalidate(&scene->views[scene_current(scene)]);
            return;
        }
    }
}

static void go_back(struct scene *scene)
{
    bool is_first_picker = !scene->model.now && scene->views[scene_current(scene)].type->is_picker;
    if (is_first_picker || scene_close(scene))
        return;
    if (scene->model.thread.pid) {
        scene->model.thread.pid = 0;
        model_touch(&scene->model);
    } else {
        view_show(scene, VIEW_FUNCTIONS);
    }
}

static void save(struct scene *scene)
{
    const struct snapshot *now = scene->model.now;
    if (!now) {
        scene_say(scene, TUI_INFO, "There is nothing to save yet.");
        return;
    }
    bool as_shown = scene->model.paused || !scene_meets(scene, NEEDS_TARGET);
    if (as_shown)
        arena_keep(scene->command_arena, now->arena);
    scene_send(scene, (struct tui_command){TUI_SAVE, .snapshot = as_shown ? now : NULL});
}

static void act_on_model(struct scene *scene, enum action action)
{
    struct model *model = &scene->model;
    if (!model->now)
        return;
    if (action == ACTION_PAUSE) {
        model_toggle_pause(model);
    } else if (action == ACTION_RESET) {
        model_reset(model);
        send(scene, TUI_RESET);
        scene_say(scene, TUI_INFO, "Totals now count from here.");
    } else if (action == ACTION_NET) {
        model->net = !model->net;
    } else {
        model->totals = !model->totals;
    }
    model_touch(model);
}

static void show(struct view *view, enum view_id id)
{
    if ((id != VIEW_CALLERS && id != VIEW_PARAMETERS) || take_focus(view))
        view_show(view->scene, id);
}

static void act(struct dashboard *dashboard, struct request request)
{
    struct scene *scene = &dashboard->scene;
    struct view *view = current_view(dashboard);
    enum view_id tabs = scene_tab_count(scene);
    if (view_act(view, request))
        return;
    switch (request.action) {
    case ACTION_BACK:
        go_back(scene);
        break;
    case ACTION_SHOW:
        show(view, request.argument);
        break;
    case ACTION_NEXT_TAB:
        view_show(scene, (scene->path[0] + 1) % tabs);
        break;
    case ACTION_PREVIOUS_TAB:
        view_show(scene, (scene->path[0] + tabs - 1) % tabs);
        break;
    case ACTION_NEXT_ROW:
    case ACTION_PREVIOUS_ROW:
        step_focus(scene, request.action == ACTION_NEXT_ROW ? 1 : -1);
        break;
    case ACTION_FILTER:
        dashboard->typing = true;
        view->zoomed = false;
        break;
    case ACTION_PAUSE:
    case ACTION_RESET:
    case ACTION_NET:
    case ACTION_TOTALS:
        act_on_model(scene, request.action);
        break;
    case ACTION_REMOVE:
        remove_probe(view);
        break;
    case ACTION_DRILL_DOWN:
        drill_down(view);
        break;
    case ACTION_WHERE:
        if (take_focus(view))
            condition_view_open(scene, scene->chosen, NULL, NULL);
        break;
    case ACTION_SAVE:
        save(scene);
        break;
    case ACTION_NEXT_THEME:
        theme_cycle(&dashboard->theme, &dashboard->own_theme);
        scene_say(scene, TUI_INFO, "Theme: %s", dashboard->theme.name);
        break;
    case ACTION_REPAINT:
        dashboard->repaint = true;
        break;
    default:
        break;
    }
}

/* Some actions are the caller's alone. */
static void dispatch(struct dashboard *dashboard, struct request request)
{
    static const struct {
        enum action action;
        enum tui_command_kind command;
    } forwarded[] = {
        {ACTION_SAVE_PRESET, TUI_SAVE_PRESET},
        {ACTION_TOGGLE_LOG, TUI_TOGGLE_LOG},
        {ACTION_SUSPEND, TUI_SUSPEND},
        {ACTION_QUIT, TUI_QUIT},
    };
    for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
        if (forwarded[i].action == request.action) {
            send(&dashboard->scene, forwarded[i].command);
            return;
        }
    }
    act(dashboard, request);
}

static void explain_need(struct scene *scene, enum key_need need)
{
    if (need == NEEDS_LOG)
        scene_say(scene, TUI_INFO, "There is no call log. Start perfdash with --log FILE.");
    else
        scene_say(scene, TUI_INFO, "That key needs a running target, and %s.",
                  scene->model.from_file ? "this is a saved file" : "this one has exited");
}

/* Whether the key went to the filter. */
static bool type(struct dashboard *dashboard, int key)
{
    struct view *view = current_view(dashboard);
    if (view->type->is_picker)
        return !(key == ' ' && keys_find(scene_current(&dashboard->scene), key)) &&
               view_type_key(view, key);
    if (!dashboard->typing)
        return false;
    if (view_type_key(view, key))
        return true;
    dashboard->typing = key >= INPUT_UP && key <= INPUT_END;
    return key == INPUT_ENTER || (key == INPUT_ESCAPE && !view->filter[0]);
}

/* Any key but y is a no. One that quits still does. */
static bool answer(struct dashboard *dashboard, int key)
{
    if (!dashboard->question)
        return false;
    free(dashboard->question);
    dashboard->question = NULL;
    if (key == 'y' || key == 'Y')
        send(&dashboard->scene, TUI_ALLOW_AGENT);
    else
        scene_say(&dashboard->scene, TUI_INFO, "Nothing was loaded, so no method is timed.");
    const struct binding *binding = keys_find(scene_current(&dashboard->scene), key);
    return !binding || binding->request.action != ACTION_QUIT;
}

void dashboard_input(struct dashboard *dashboard, struct input input)
{
    struct scene *scene = &dashboard->scene;
    if (input.key == INPUT_HANG_UP) {
        send(scene, TUI_QUIT);
        return;
    }
    scene->message.text[0] = '\0';
    if (answer(dashboard, input.key) || type(dashboard, input.key))
        return;
    const struct binding *binding = keys_find(scene_current(scene), input.key);
    if (input.key == INPUT_CLICK)
        dispatch(dashboard, canvas_click(&dashboard->canvas, input.x, input.y));
    else if (binding && scene_meets(scene, binding->need))
        dispatch(dashboard, binding->request);
    else if (binding)
        explain_need(scene, binding->need);
    /* What can be clicked belongs to the view that was drawn. */
    if (dashboard->drawn != scene_current(scene))
        dashboard->canvas.hotspots.count = 0;
}

static void draw_too_small(struct canvas *canvas)
{
    struct page page = {.canvas = canvas, .area = canvas_area(canvas)};
    char *need =
        xprintf("perfdash needs %dx%d. It goes on collecting; q quits.", LEAST_WIDTH, LEAST_HEIGHT);
    page_paragraph(&page, NULL, STYLE_HEADING, "Terminal too small");
    page_paragraph(&page, NULL, INK_TEXT, need);
    free(need);
}

const struct canvas *dashboard_draw(struct dashboard *dashboard, int width, int height)
{
    struct scene *scene = &dashboard->scene;
    struct canvas *canvas = &dashboard->canvas;
    struct view *view = current_view(dashboard);
    canvas_reset(canvas, width, height, scene->glyphs);
    dashboard->drawn = scene_current(scene);
    if (width < LEAST_WIDTH || height < LEAST_HEIGHT) {
        draw_too_small(canvas);
        return canvas;
    }
    view_update(view);
    struct rect area = canvas_area(canvas);
    chrome_draw_header(scene, canvas, &area);
    if (scene->model.now)
        chrome_draw_tabs(scene, canvas, &area);
    if (dashboard->typing && !view->type->is_picker)
        chrome_draw_prompt(view, canvas, &area);
    else
        chrome_draw_footer(scene, canvas, &area);
    view->type->draw(view, canvas, area);
    if (dashboard->question)
        scene_say(scene, TUI_WARNING, "%s Load it? Press y for yes, or n.", dashboard->question);
    chrome_draw_message(scene, canvas, area);
    return canvas;
}
