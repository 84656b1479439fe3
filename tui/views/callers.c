/* Who calls the function in focus, and a way to probe them. */
#include "tui/views/views.h"
#include "tui/widgets/call_details.h"
#include "tui/widgets/row_charts.h"

#include <inttypes.h>
#include <string.h>

enum {
    NAME,
    CALLS,
    SHARE,
    METER,
    MODULE,
    PLACE,
};

static const struct column columns[] = {
    [NAME] = {"CALLER", 20, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "name"},
    [CALLS] = {"CALLS", 6, 0, 0, 8, "calls from there since attach"},
    [SHARE] = {"SHARE", 6, 1, 0, 8, "of the calls whose caller is known"},
    [METER] = {"", 8, 4, COLUMN_UNSORTED, 30, NULL},
    [MODULE] = {"MODULE", 13, 3, COLUMN_TEXT, 24, "executable or library"},
    [PLACE] = {"FROM", 16, 2, COLUMN_TEXT, 40, "source line or address of the call"},
    {0},
};

enum {
    /* Past this many calls, the callers are a sample. */
    EXACT_CALLS = 1000
};

struct entry {
    const struct caller *caller;
    const char *name, *place;
    double share;
    struct estimate calls;
};

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct entry *entry = line->item;
    switch (column) {
    case NAME:
        return datum_name(entry->name, NULL);
    case CALLS:
        return datum_estimate(DATUM_COUNT, entry->calls);
    case MODULE:
        return datum_text(entry->caller->frame->module, INK_MUTED);
    case PLACE:
        return datum_text(entry->place, INK_MUTED);
    default:
        return datum_real(column == SHARE ? DATUM_PERCENT : DATUM_METER, entry->share);
    }
}

static void enter(struct view *view)
{
    view->listing.pinned = false;
}

static void build(struct view *view)
{
    const struct row *row = row_in_focus(view);
    if (!row)
        return;
    struct sampling sampling = row_sampling(row, view->model->now, NULL);
    double all = 0;
    vec_each(caller, &row->callers)
        all += (double)caller->calls;
    vec_each(caller, &row->callers) {
        const struct frame *frame = caller->frame;
        struct entry *entry = arena_new(view->arena, struct entry, 1);
        *entry = (struct entry){
            .caller = caller,
            .name = evidence_frame_name(view->arena, frame),
            .place = frame->file
                         ? arena_printf(view->arena, "%s:%d", basename(frame->file), frame->line)
                         : arena_printf(view->arena, "0x%" PRIx64, frame->address),
            .share = all > 0 ? (double)caller->calls / all : UNKNOWN,
            .calls = sampling_part_calls(&sampling, caller->calls),
        };
        entry->calls.sampled |= row->figures.calls > EXACT_CALLS;
        if (VIEW_ADMITS(view, entry->name, frame->module))
            vec_push(&view->listing.lines,
                     (struct line){.key = hash_text(frame->address, entry->name), .item = entry});
    }
    listing_sort(&view->listing, &view->listing.lines);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct row *row = row_in_focus(view);
    struct panel panel = view_draw_listing(view, canvas, area, "Callers of");
    if (row)
        panel_name(&panel.title, row->name);
    panel_label(&panel.title, INK_ACCENT, "since attach");
    if (row && row_is_sampled(row))
        panel_label(&panel.title, INK_WARNING, "shares of the sampled calls");
    view_explain_empty(view, canvas, panel.inside, "No caller has been seen yet",
                       "Callers are noted as the function is called. Press Esc to go back.");
}

static bool act(struct view *view, struct request request)
{
    const struct line *line = listing_selected(&view->listing);
    if (request.action != ACTION_OPEN || !line || !scene_meets(view->scene, NEEDS_TARGET))
        return false;
    const struct frame *frame = ((const struct entry *)line->item)->caller->frame;
    if (!frame->function || !frame->module) {
        scene_say(view->scene, TUI_WARNING,
                  "This caller has no name to probe it by. Its debug symbols would give it one.");
        return true;
    }
    char *probe = catalog_entry_probe(
        &(struct catalog_entry){.name = frame->function, .module = frame->module});
    scene_add_probes(view->scene, (const char *const[]){probe}, 1);
    scene_say(view->scene, TUI_INFO, "Probing %.200s.", frame->function);
    free(probe);
    model_expect_callees(&view->scene->model);
    view_show(view->scene, VIEW_TREE);
    return true;
}

const struct view_type callers_view = {
    .title = "Callers",
    .none_in_file = "This file has no callers of it",
    .columns = columns,
    .sort = CALLS,
    .cell = cell,
    .enter = enter,
    .build = build,
    .draw = draw,
    .act = act,
};
