#include "tui/widgets/flame_graph.h"

#include "base/table.h"
#include "tui/draw/name.h"
#include "tui/widgets/why_details.h"

enum {
    MOST_LEVELS = 24,
    NARROWEST_NAMED = 4,
    SHADES = 5, /* of running boxes, down their gradient */
};

struct box {
    const char *name;
    int from, to;         /* columns */
    enum why_state state; /* of its largest path */
};

static void draw_box(struct pen line, struct box box)
{
    /* A gap on the right keeps neighbours apart without colour. */
    int width = box.to - box.from - (box.to - box.from > 1);
    unsigned shade = box.state == WHY_RUNNING ? (unsigned)(hash_text(0, box.name) % SHADES) : 0;
    unsigned style = (why_state_ink(box.state) - shade) | STYLE_REVERSE;
    struct pen pen = {line.canvas, line.x + box.from, line.y,
                      MIN(line.x + box.from + width, line.end)};
    if (pen_room(&pen) >= NARROWEST_NAMED)
        pen_name(&pen, style, box.name, pen_room(&pen));
    for (int rest = pen_room(&pen); rest > 0; rest--)
        pen_text(&pen, style, " ");
}

/* Returns whether any box there is wide enough to be named. */
static bool write_level(struct page *page, struct why_paths paths, size_t level, double total_ns)
{
    struct pen line = {0};
    bool any_named = false;
    double ns = 0;
    for (size_t first = 0, next = 0; first < paths.count; first = next) {
        const struct why_path *largest = &paths.items[first];
        struct box box = {.from = (int)(ns / total_ns * page->area.width + 0.5)};
        do {
            ns += (double)paths.items[next].ns;
            largest = paths.items[next].ns > largest->ns ? &paths.items[next] : largest;
        } while (++next < paths.count && why_paths_shared(largest, &paths.items[next]) > level);
        box.to = (int)(ns / total_ns * page->area.width + 0.5);
        if (level >= largest->names.count || box.to == box.from)
            continue;
        box.name = largest->names.items[level];
        box.state = largest->state;
        line = line.canvas ? line : page_line(page);
        draw_box(line, box);
        any_named |= box.to - box.from > NARROWEST_NAMED;
    }
    return any_named;
}

void flame_graph_write(struct page *page, struct why_paths paths)
{
    double total_ns = 0;
    vec_each(path, &paths)
        total_ns += (double)path->ns;
    for (size_t level = 0; level < MOST_LEVELS && write_level(page, paths, level, total_ns);
         level++)
        continue;
}
