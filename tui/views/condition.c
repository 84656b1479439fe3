/* A line to type a row's `--where` filter in. A mistake is pointed at while it is typed. */
#include "snapshot/filter.h"
#include "tui/views/views.h"
#include "tui/widgets/chrome.h"

#include <stdio.h>
#include <string.h>

struct state {
    uint32_t row_id;
};

static const char *present_filter(const struct snapshot *snapshot, uint32_t id)
{
    const struct row *row = snapshot_row(snapshot, id);
    const struct event *event = snapshot_event(snapshot, id);
    const char *where = row ? row->where : event ? event->where : NULL;
    return where ? where : "";
}

/* What a new test of `field` is added to: the present filter, unless that tests only the same. */
static const char *kept_part(struct arena *arena, const char *present, const char *field)
{
    const struct filter *filter = filter_parse(present, arena, NULL);
    for (size_t i = 0; filter && i < filter->tests.count; i++)
        if (!filter_same_field(filter->tests.items[i].field, field))
            return arena_printf(arena, strstr(present, "||") ? "(%s) && " : "%s && ", present);
    return "";
}

void condition_view_open(struct scene *scene, uint32_t row_id, const char *field,
                         const struct value *value)
{
    struct view *view = &scene->views[VIEW_CONDITION];
    ((struct state *)view->state)->row_id = row_id;
    const char *text = present_filter(scene->model.live.now, row_id);
    enum split_form form = SPLIT_BY_VALUE;
    /* A shape or a path is not the field's own value, so the kernel could not compare it. */
    if (field && split_name_parse(view->arena, field, &form) && form == SPLIT_BY_VALUE) {
        char *constant = value ? filter_quote(value) : xstrdup("");
        text = arena_printf(view->arena, "%s%s %s %s", kept_part(view->arena, text, field), field,
                            value && value->cut ? "^=" : "==", constant);
        free(constant);
    }
    if (strlen(text) >= sizeof view->filter) {
        scene_say(scene, TUI_WARNING, "That condition is too long to edit here. Use --where.");
        return;
    }
    snprintf(view->filter, sizeof view->filter, "%s", text);
    view_show(scene, VIEW_CONDITION);
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " ")];
}

/* Whether what is typed can be sent. */
static bool check(const struct view *view, struct error *error)
{
    struct arena *arena = arena_create();
    bool is_right = is_blank(view->filter) || filter_parse(view->filter, arena, error);
    arena_release(arena);
    return is_right;
}

static void write_help(const struct view *view, struct page *page)
{
    struct error error = {0};
    if (!check(view, &error)) {
        char *rest = error.message;
        for (const char *line; (line = strsep(&rest, "\n"));) {
            struct pen pen = page_line(page);
            pen_text(&pen, INK_WARNING, line);
        }
    } else {
        page_paragraph(page, NULL, INK_ACCENT,
                       is_blank(view->filter)
                           ? "Press Enter to count every call."
                           : "Press Enter, and from then on only calls that pass are counted. "
                             "What has been counted stays; r starts the totals afresh.");
    }
    page_heading(page, "Conditions");
    page_paragraph(page, "Example", INK_TEXT,
                   "order.name == \"acme\" && (count > 5 || return < 0)");
    page_paragraph(page, "Compare", INK_TEXT, "==  !=  <  <=  >  >=, and ^= for a prefix");
    page_paragraph(page, "With", INK_TEXT, "a number, a \"string\", an enumerator, true or null");
    page_paragraph(page, "Combine", INK_TEXT, "&&  ||  !  ( )");
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    uint32_t id = ((const struct state *)view->state)->row_id;
    const struct row *row = snapshot_row(view->model->live.now, id);
    const struct event *event = snapshot_event(view->model->live.now, id);
    struct panel box = panel_draw(canvas, rect_cut_top(&area, 3));
    panel_label(&box.title, STYLE_HEADING, "Count only where");
    panel_name(&box.title, row ? row->name : event ? event->name : "");
    struct pen pen = pen_at(canvas, box.inside, 0);
    pen_text(&pen, STYLE_KEY, " > ");
    chrome_write_typing(&pen, view->filter);
    struct panel help = panel_draw(canvas, area);
    view_draw_page(view, canvas, &help, write_help);
}

static bool act(struct view *view, struct request request)
{
    struct scene *scene = view->scene;
    if (request.action != ACTION_OPEN || !check(view, NULL))
        return false;
    struct row_edit edit = {
        EDIT_FILTER, ((const struct state *)view->state)->row_id,
        .text = arena_strdup(scene->command_arena, is_blank(view->filter) ? "" : view->filter)};
    scene_send(scene, (struct tui_command){TUI_EDIT_ROW, .edit = edit});
    scene_close(scene);
    return true;
}

const struct view_type condition_view = {
    .title = "Filter",
    .state_size = sizeof(struct state),
    .is_picker = true,
    .draw = draw,
    .act = act,
};
