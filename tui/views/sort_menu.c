/* The columns of the view underneath, to sort it by one. */
#include "tui/views/views.h"

enum {
    TITLE,
    MEANING,
};

static const struct column columns[] = {
    [TITLE] = {"COLUMN", 10, 0, COLUMN_TEXT | COLUMN_UNSORTED, 0, NULL},
    [MEANING] = {"MEANING", 20, 0, COLUMN_TEXT | COLUMN_MAIN | COLUMN_UNSORTED, 0, NULL},
    {0},
};

static struct view *sorted_view(const struct view *view)
{
    return &view->scene->views[view->scene->path[view->scene->depth - 1]];
}

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct column *item = line->item;
    return column == TITLE ? datum_text(item->title, INK_TITLE) : datum_text(item->help, INK_MUTED);
}

static void enter(struct view *view)
{
    view->listing.pinned = true;
    view->listing.cursor_key = (uint64_t)sorted_view(view)->listing.sort;
}

static void build(struct view *view)
{
    const struct listing *listing = &sorted_view(view)->listing;
    for (size_t i = 0; listing->columns[i].title; i++)
        if (!(listing->columns[i].flags & COLUMN_UNSORTED) && !(listing->hidden & 1U << i))
            vec_push(&view->listing.lines, (struct line){.key = i, .item = &listing->columns[i]});
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    view_draw_listing(view, canvas, area, "Sort by");
}

static bool act(struct view *view, struct request request)
{
    const struct line *line = listing_selected(&view->listing);
    if (request.action != ACTION_OPEN || !line)
        return false;
    struct view *sorted = sorted_view(view);
    scene_close(view->scene);
    if ((int)line->key != sorted->listing.sort)
        view_act(sorted, (struct request){ACTION_SORT_BY, (int)line->key});
    return true;
}

const struct view_type sort_menu_view = {
    .title = "Sort",
    .columns = columns,
    .sort = -1,
    .cell = cell,
    .enter = enter,
    .build = build,
    .draw = draw,
    .act = act,
};
