/* Chooses functions, events or a preset to probe. */
#include "tui/model/search.h"
#include "tui/views/views.h"
#include "tui/widgets/picker.h"

#include <stdio.h>
#include <string.h>

enum {
    NAME,
    MODULE,
    SELF,
    TOTAL,
    METER,
    BLOCKED,
};

static const struct column columns[] = {
    [NAME] = {"FUNCTION", 32, 0, COLUMN_TEXT | COLUMN_MAIN, 0, NULL},
    [MODULE] = {"MODULE", 13, 2, COLUMN_TEXT, 24, NULL},
    [SELF] = {"SELF", 6, 4, 0, 0, NULL},
    [TOTAL] = {"CPU", 6, 1, 0, 0, NULL},
    [METER] = {"", 8, 5, COLUMN_UNSORTED, 24, NULL},
    [BLOCKED] = {"BLOCKED", 7, 3, 0, 0, NULL},
    {0},
};

enum kind {
    ENTRY,
    PRESET,
    AS_TYPED,
};

enum {
    /* Nobody scrolls further, and a list of them all would take longer to make than a key may. */
    LISTED_LIMIT = 10000,
    LEAST_LISTING_HEIGHT = 10, /* with the line to type in */
    FRAME_HEIGHT = 2,
};

struct state {
    struct search search;
    struct arena *offer_arena;
    VEC(struct tui_preset_offer) offers;
    struct table marks; /* each marked line's PROBE, by its key */
};

static void forget_offers(struct state *state)
{
    if (state->offer_arena)
        arena_release(state->offer_arena);
    vec_finish(&state->offers);
}

static void finish(struct view *view)
{
    struct state *state = view->state;
    search_finish(&state->search);
    forget_offers(state);
    table_finish_freeing(&state->marks);
}

void function_picker_set(struct view *view, const struct catalog *catalog,
                         const struct tui_preset_offer *offers, size_t offer_count)
{
    struct state *state = view->state;
    search_set_catalog(&state->search, catalog);
    forget_offers(state);
    state->offer_arena = arena_create();
    for (size_t i = 0; i < offer_count; i++)
        vec_push(&state->offers, (struct tui_preset_offer){
                                     arena_strdup(state->offer_arena, offers[i].name),
                                     arena_strdup(state->offer_arena, offers[i].description)});
    view_invalidate(view);
}

static struct datum share_cell(enum datum_kind kind, float share)
{
    return share > 0 ? datum_real(kind, share) : (struct datum){0};
}

static const char *badge_of(const struct catalog_entry *entry)
{
    if (entry->is_event)
        return entry->prefix ? entry->prefix : "event";
    return entry->is_idle ? "idle" : NULL;
}

static struct datum cell(const void *context, const struct line *line, int column)
{
    const struct view *view = context;
    if (line->kind == PRESET) {
        const struct tui_preset_offer *offer = line->item;
        if (column == NAME)
            return datum_text(arena_printf(view->arena, "%s: %s", offer->name, offer->description),
                              INK_TEXT);
        return datum_text(column == MODULE ? "preset" : NULL, INK_TEXT);
    }
    if (line->kind == AS_TYPED)
        return column == NAME ? datum_name(view->filter, line->item) : (struct datum){0};

    const struct catalog_entry *entry = line->item;
    switch (column) {
    case NAME:
        return datum_name(entry->name, badge_of(entry));
    case MODULE:
        return datum_text(entry->module, INK_MUTED);
    case SELF:
        return share_cell(DATUM_PERCENT, entry->self_share);
    case BLOCKED:
        return entry->blocked_threads ? datum_whole(DATUM_COUNT, entry->blocked_threads)
                                      : (struct datum){0};
    default:
        return share_cell(column == TOTAL ? DATUM_PERCENT : DATUM_METER, entry->total_share);
    }
}

static void enter(struct view *view)
{
    view->listing.pinned = false;
    scene_send(view->scene, (struct tui_command){.kind = TUI_WANT_CATALOG});
}

static void add_line(struct view *view, struct line line)
{
    const struct state *state = view->state;
    if (table_get(&state->marks, line.key)) {
        line.flag = view->scene->glyphs->marked;
        line.style = INK_WARNING | STYLE_BOLD;
    }
    vec_push(&view->listing.lines, line);
}

static void add_as_typed(struct view *view, const char *meaning)
{
    add_line(view, (struct line){hash_text(AS_TYPED, view->filter), .kind = AS_TYPED,
                                 .style = STYLE_KEY, .item = meaning});
}

static void build(struct view *view)
{
    struct state *state = view->state;
    struct search *search = &state->search;
    search_run(search, view->filter, LISTED_LIMIT);
    vec_each(offer, &state->offers)
        if (VIEW_ADMITS(view, offer->name))
            add_line(view, (struct line){hash_text(PRESET, offer->name), .kind = PRESET,
                                         .aside = strcmp(view->filter, offer->name) != 0,
                                         .style = INK_ACCENT, .item = offer});
    bool is_glob = search_is_glob(view->filter);
    if (is_glob)
        add_as_typed(view, "all that match");
    vec_each(item, &search->best) {
        const struct catalog_entry *entry = *item;
        uint64_t key = hash_text(hash_text(entry->address, entry->module), entry->name);
        add_line(view, (struct line){key, .kind = ENTRY, .item = entry});
    }
    if (!is_glob && search_has_prefix(view->filter))
        add_as_typed(view, "as typed");
    listing_sort(&view->listing, &view->listing.lines);
}

static void label_listing(const struct view *view, struct panel *panel)
{
    const struct state *state = view->state;
    const struct search *search = &state->search;
    if (view->filter[0])
        panel_label(&panel->title, INK_TEXT, "%zu of %zu", search->match_count,
                    search->catalog->entries.count);
    else
        panel_label(&panel->title, INK_TEXT, "%zu in all", search->match_count);
    if (state->marks.count > 0)
        panel_label(&panel->title, INK_WARNING | STYLE_BOLD, "%zu marked", state->marks.count);
    if (search->catalog->samples > 0)
        panel_label(&panel->title, INK_MUTED, "ranked by %lld CPU samples",
                    (long long)search->catalog->samples);
    const struct line *line = listing_selected(&view->listing);
    if (line && line->kind == PRESET)
        panel_label(&panel->status, INK_ACCENT, "%s",
                    ((const struct tui_preset_offer *)line->item)->description);
    else if (line && line->kind == ENTRY && ((const struct catalog_entry *)line->item)->is_idle)
        panel_label(&panel->status, INK_MUTED, "idle: its time includes waiting for work");
    else if (line && line->kind == ENTRY && ((const struct catalog_entry *)line->item)->detail)
        panel_label(&panel->status, INK_MUTED, "%s",
                    ((const struct catalog_entry *)line->item)->detail);
    else if (search->match_count > search->best.count)
        panel_label(&panel->status, INK_MUTED, "the best %zu are listed: type to narrow",
                    search->best.count);
}

static void write_blind_spots(struct page *page, const struct catalog *catalog)
{
    vec_each(note, &catalog->blind_spots)
        page_paragraph(page, NULL, INK_WARNING, *note);
}

/* Draws them at the bottom of `area`, and cuts that off. */
static void draw_blind_spots(const struct catalog *catalog, struct canvas *canvas,
                             struct rect *area)
{
    int most_lines = area->height - LEAST_LISTING_HEIGHT - FRAME_HEIGHT;
    if (catalog->blind_spots.count == 0 || most_lines < 1)
        return;
    /* A page that is scrolled out of sight only counts its lines. */
    struct page trial = {canvas, rect_inset(*area, 2, 0), .scroll = INT16_MAX};
    write_blind_spots(&trial, catalog);
    struct panel panel =
        panel_draw(canvas, rect_cut_bottom(area, MIN(trial.length, most_lines) + FRAME_HEIGHT));
    panel_label(&panel.title, STYLE_HEADING, "Missing here");
    write_blind_spots(&(struct page){canvas, .area = rect_inset(panel.inside, 1, 0)}, catalog);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct catalog *catalog = ((const struct state *)view->state)->search.catalog;
    char title[128] = "Choose functions";
    if (catalog) {
        char others[48] = "";
        if (catalog->other_processes > 0)
            snprintf(others, sizeof(others), " and %zu more process%s", catalog->other_processes,
                     catalog->other_processes == 1 ? "" : "es");
        snprintf(title, sizeof(title), "Choose functions of %.40s %d%s", catalog->process,
                 catalog->pid, others);
        draw_blind_spots(catalog, canvas, &area);
    }
    struct panel panel =
        picker_draw(view, canvas, area, title, "type part of a name, or a glob such as libc:str*");
    if (catalog) {
        label_listing(view, &panel);
        view_explain_empty(view, canvas, panel.inside, "This process has no symbols",
                           "Install its debug symbols, or type MODULE:0xADDRESS.");
    } else if (view->listing.lines.count == 0) {
        panel_notice(canvas, panel.inside, "Reading symbols", "You can start typing.");
    }
}

/* The caller frees it. */
static char *probe_of(const struct view *view, const struct line *line)
{
    return line->kind == AS_TYPED ? xstrdup(view->filter) : catalog_entry_probe(line->item);
}

static void toggle_mark(struct view *view, const struct line *line)
{
    struct state *state = view->state;
    char *probe = table_remove(&state->marks, line->key);
    if (!probe)
        table_put(&state->marks, line->key, probe_of(view, line));
    free(probe);
    listing_act(&view->listing, (struct request){ACTION_DOWN, 0});
    view_invalidate(view);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void attach(struct view *view, const struct line *line)
{
    struct state *state = view->state;
    struct scene *scene = view->scene;
    if (line && line->kind == PRESET) {
        const char *name = ((const struct tui_preset_offer *)line->item)->name;
        scene_send(scene, (struct tui_command){TUI_ADD_PRESET,
                                               .preset = arena_strdup(scene->command_arena, name)});
    } else if (line && state->marks.count == 0) {
        toggle_mark(view, line);
    }
    VEC(const char *) probes = {0};
    table_each(mark, &state->marks)
        vec_push(&probes, mark->value);
    vec_sort(&probes, compare_texts);
    if (probes.count > 0)
        scene_add_probes(scene, probes.items, probes.count);
    vec_finish(&probes);
    table_finish_freeing(&state->marks);
    state->marks = (struct table){0};
    view->filter[0] = '\0';
    scene_close(scene);
}

static bool act(struct view *view, struct request request)
{
    const struct state *state = view->state;
    const struct line *line = listing_selected(&view->listing);
    if (request.action == ACTION_OPEN && (line || state->marks.count > 0))
        attach(view, line);
    else if (request.action == ACTION_MARK && line && line->kind != PRESET)
        toggle_mark(view, line);
    else if (request.action == ACTION_MARK && line)
        scene_say(view->scene, TUI_INFO, "Press Enter to attach this preset.");
    else
        return false;
    return true;
}

const struct view_type function_picker_view = {
    .title = "Add probes",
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
