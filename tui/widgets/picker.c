#include "tui/widgets/picker.h"

#include "tui/widgets/chrome.h"

struct panel picker_draw(struct view *view, struct canvas *canvas, struct rect area,
                         const char *title, const char *hint)
{
    struct panel box = panel_draw(canvas, rect_cut_top(&area, 3));
    panel_label(&box.title, STYLE_HEADING, "%s", title);
    struct pen pen = pen_at(canvas, box.inside, 0);
    pen_text(&pen, STYLE_KEY, " > ");
    chrome_write_typing(&pen, view->filter);
    if (!view->filter[0])
        pen_printf(&pen, INK_MUTED, " %s", hint);
    return view_draw_listing(view, canvas, area, NULL);
}
