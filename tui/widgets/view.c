#include "tui/widgets/view.h"

#include "base/text.h"
#include "tui/terminal/input.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    SIDE_BY_SIDE_WIDTH = 150,
    LEAST_SPLIT_HEIGHT = 16,
    LISTING_FRAME_LINES = 3,
    TALLEST_CHARTS = 32,
};

void view_init(struct view *view, const struct view_type *type, struct scene *scene)
{
    *view = (struct view){
        .type = type,
        .scene = scene,
        .model = &scene->model,
        .state = xcalloc(1, MAX(type->state_size, 1)),
        .arena = arena_create(),
        .listing = {.columns = type->columns,
                    .cell = type->cell,
                    .context = view,
                    .sort = type->sort,
                    .shown = ~0U},
    };
}

void view_finish(struct view *view)
{
    if (view->type->finish)
        view->type->finish(view);
    listing_finish(&view->listing);
    arena_release(view->arena);
    free(view->state);
}

void view_invalidate(struct view *view)
{
    view->built_version = 0;
}

void view_update(struct view *view)
{
    model_summarize(&view->scene->model);
    if (view->built_version != view->model->version) {
        view->built_version = view->model->version;
        arena_release(view->arena);
        view->arena = arena_create();
        view->listing.lines.count = 0;
        view->listing.history = view->model->now ? view->model->now->history : NULL;
        if (view->type->build)
            view->type->build(view);
        if (view->type->columns)
            listing_settle(&view->listing);
    }
    const struct line *line = listing_selected(&view->listing);
    if (line && line->row_id && view == &view->scene->views[scene_current(view->scene)])
        view->scene->focus = line->row_id;
}

void view_enter(struct view *view)
{
    view->zoomed = false;
    view->scroll = 0;
    if (view->type->enter)
        view->type->enter(view);
    view_invalidate(view);
    view_update(view);
    if (view->scene->chosen)
        listing_seek(&view->listing, view->scene->chosen);
}

void view_show(struct scene *scene, enum view_id id)
{
    /* Going to a view that is open already closes those over it, so the path has no repeats. */
    size_t depth = 0;
    while (id >= TAB_COUNT && depth <= scene->depth && scene->path[depth] != id)
        depth++;
    scene->depth = depth;
    scene->path[depth] = id;
    view_enter(&scene->views[id]);
}

static bool scroll_page(struct view *view, struct request request)
{
    const int far = INT_MAX / 4, page = MAX(view->page_height - 1, 1);
    const int steps[] = {
        [ACTION_UP] = -1,
        [ACTION_DOWN] = 1,
        [ACTION_PAGE_UP] = -page,
        [ACTION_PAGE_DOWN] = page,
        [ACTION_FIRST] = -far,
        [ACTION_LAST] = far,
        [ACTION_SCROLL] = request.argument,
    };
    if (request.action >= COUNT_OF(steps) || steps[request.action] == 0)
        return false;
    view->scroll = layout_clamp(view->scroll + steps[request.action], 0, far);
    return true;
}

static void remember_choice(struct view *view)
{
    const struct line *line = listing_selected(&view->listing);
    if (line && line->row_id)
        view->scene->chosen = line->row_id;
}

static bool act_on_listing(struct view *view, struct request request)
{
    const struct line *line = listing_selected(&view->listing);
    if (request.action == ACTION_OPEN && line && view->type->describe) {
        listing_select(&view->listing, view->listing.cursor);
        view->zoomed = true;
        view->scroll = 0;
        return true;
    }
    if (request.action == ACTION_OPEN)
        request.action = ACTION_FOLD;
    enum listing_change change = listing_act(&view->listing, request);
    if (change == LISTING_MOVED)
        remember_choice(view);
    if (change == LISTING_REARRANGED)
        view_invalidate(view);
    return change != LISTING_UNCHANGED;
}

static void filter_changed(struct view *view)
{
    view->listing.pinned = view->listing.pinned && !view->filter[0] && !view->type->is_picker;
    view_invalidate(view);
}

static bool go_back(struct view *view)
{
    if (view->zoomed) {
        view->zoomed = false;
    } else if (view->filter[0]) {
        listing_select(&view->listing, view->listing.cursor);
        view->filter[0] = '\0';
        filter_changed(view);
    } else {
        return false;
    }
    return true;
}

bool view_act(struct view *view, struct request request)
{
    view_update(view);
    /* A click on the selected line opens it. */
    if (request.action == ACTION_SELECT && view->listing.pinned &&
        (size_t)request.argument == view->listing.cursor)
        request.action = view->type->is_picker ? ACTION_MARK : ACTION_OPEN;
    if (request.action == ACTION_BACK || (request.action == ACTION_OPEN && view->zoomed))
        return go_back(view);
    if (view->type->act && view->type->act(view, request))
        return true;
    if (request.action == ACTION_VARIANT) {
        view->variant = !view->variant;
        view_invalidate(view);
        return true;
    }
    if (view->zoomed || !view->type->columns)
        return scroll_page(view, request);
    return act_on_listing(view, request);
}

bool view_type_key(struct view *view, int key)
{
    size_t length = strlen(view->filter);
    if (key == INPUT_BACKSPACE) {
        while (length > 0 && ((unsigned char)view->filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key == INPUT_CONTROL('u') || key == INPUT_CONTROL('w')) {
        length = 0;
    } else if (key < ' ' || key >= INPUT_FIRST_SPECIAL) {
        return false;
    } else if (length + MB_LEN_MAX < sizeof(view->filter)) {
        size_t bytes = wcrtomb(view->filter + length, key, &(mbstate_t){0});
        length += bytes == (size_t)-1 ? 0 : bytes;
    }
    view->filter[length] = '\0';
    filter_changed(view);
    return true;
}

bool view_admits(const struct view *view, const char *const *texts, size_t count)
{
    bool is_glob = strpbrk(view->filter, "*?") != NULL;
    for (size_t i = 0; i < count && view->filter[0]; i++)
        if (texts[i] &&
            (strcasestr(texts[i], view->filter) || (is_glob && text_glob(view->filter, texts[i]))))
            return true;
    return !view->filter[0];
}

struct panel view_draw_listing(struct view *view, struct canvas *canvas, struct rect area,
                               const char *title)
{
    const struct listing *listing = &view->listing;
    struct panel panel = panel_draw(canvas, area);
    if (area.height == 0)
        return panel;
    if (title)
        panel_label(&panel.title, STYLE_HEADING, "%s", title);
    if (view->filter[0] && !view->type->is_picker)
        panel_label(&panel.title, INK_WARNING, "filter: %s", view->filter);
    if (listing->lines.count == 0)
        return panel;

    listing_draw(&view->listing, canvas, panel.inside);
    if (listing->lines.count > (size_t)listing->page) {
        char position[64];
        snprintf(position, sizeof(position), " %zu/%zu ", listing->cursor + 1,
                 listing->lines.count);
        pen_right(&panel.status, INK_MUTED, position);
    }
    return panel;
}

void view_explain_empty(const struct view *view, struct canvas *canvas, struct rect area,
                        const char *fact, const char *advice)
{
    if (view->listing.lines.count > 0)
        return;
    if (view->filter[0])
        panel_notice(canvas, area, "Nothing matches", "Press Esc to clear the filter.");
    else if (view->model->from_file && view->type->none_in_file && !view->model->thread.pid)
        panel_notice(canvas, area, view->type->none_in_file, "Press 1 for its functions.");
    else
        panel_notice(canvas, area, fact, advice);
}

void view_draw_page(struct view *view, struct canvas *canvas, struct panel *panel,
                    void (*write)(const struct view *view, struct page *page))
{
    struct rect area = rect_inset(panel->inside, 1, 0);
    /* A first pass, out of sight, finds how far the page can scroll. */
    struct page trial = {.canvas = canvas, .area = area, .scroll = INT_MAX / 2};
    write(view, &trial);
    view->page_height = area.height;
    view->scroll = layout_clamp(view->scroll, 0, trial.length - area.height);

    struct page page = {.canvas = canvas, .area = area, .scroll = view->scroll};
    write(view, &page);
    char more[64];
    snprintf(more, sizeof(more), " %s %d more ", canvas->glyphs->descending,
             page_lines_below(&page));
    if (page_lines_below(&page) > 0)
        pen_right(&panel->status, INK_ACCENT, more);
}

static void write_description(const struct view *view, struct page *page)
{
    view->type->describe(view, listing_selected(&view->listing), page);
}

struct rect view_cut_charts(const struct view *view, struct rect *area)
{
    if (area->height < LEAST_SPLIT_HEIGHT || view->listing.lines.count == 0)
        return (struct rect){0};
    int unused = area->height - (int)MIN(view->listing.lines.count, 1000) - LISTING_FRAME_LINES;
    int least = layout_clamp(area->height * 2 / 5, 7, 18);
    /* In steps, so that a line more or less does not move everything. */
    return rect_cut_bottom(
        area, layout_clamp(unused / 4 * 4, least, MIN(area->height * 3 / 5, TALLEST_CHARTS)));
}

struct rect view_draw_description(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct line *line = listing_selected(&view->listing);
    view->zoomed = view->zoomed && line;
    struct rect room = {0};
    if (view->zoomed)
        room = rect_cut_top(&area, area.height);
    else if (line && area.width >= SIDE_BY_SIDE_WIDTH)
        room = rect_cut_right(&area, area.width * 9 / 20);
    else if (line && area.height >= LEAST_SPLIT_HEIGHT)
        room = rect_cut_bottom(&area, area.height / 2 + 1);
    if (room.height == 0)
        return area;

    struct panel panel = panel_draw(canvas, room);
    const struct row *row = snapshot_row(view->model->now, line->row_id);
    if (row)
        panel_name(&panel.title, row->name);
    if (!view->zoomed)
        view->scroll = 0;
    view_draw_page(view, canvas, &panel, write_description);
    return area;
}
