/* A row's parameters as a tree, to capture, split by or filter on. Members are asked for when a
 * line is first unfolded. */
#include "snapshot/filter.h"
#include "snapshot/value.h"
#include "tui/views/views.h"

#include <string.h>

enum {
    NAME,
    USE,
    TYPE,
    EXAMPLE,
};

static const struct column columns[] = {
    [NAME] = {"PARAMETER", 18, 0, COLUMN_TEXT | COLUMN_MAIN | COLUMN_UNSORTED, 0, NULL},
    [USE] = {"USE", 13, 0, COLUMN_TEXT | COLUMN_UNSORTED, 0, NULL},
    [TYPE] = {"TYPE", 18, 1, COLUMN_TEXT | COLUMN_UNSORTED, 48, NULL},
    [EXAMPLE] = {"IN A SLOW CALL", 16, 2, COLUMN_TEXT | COLUMN_UNSORTED, 60, NULL},
    {0},
};

struct state {
    uint32_t row_id;
    struct table listings; /* by the hash of their path */
    struct table asked;    /* likewise */
    const struct parameter_listing *latest;
};

/* What a function, a span and an event have in common here. */
struct subject {
    const char *name, *by_field, *where;
    struct fields example;
};

static struct subject subject_of(const struct view *view)
{
    const struct snapshot *now = view->model->live.now;
    uint32_t id = ((const struct state *)view->state)->row_id;
    const struct row *row = snapshot_row(now, id);
    const struct event *event = snapshot_event(now, id);
    if (event)
        return (struct subject){event->name, event->by_field, event->where,
                                event->recent.count ? event->recent.items[0]->fields
                                                    : (struct fields){0}};
    if (!row)
        return (struct subject){.name = ""};
    struct subject subject = {row->name, row->by_field, .where = row->where};
    vec_each(call, &row->recent)
        if ((*call)->fields.count > subject.example.count)
            subject.example = (*call)->fields;
    return subject;
}

static void forget(struct view *view)
{
    struct state *state = view->state;
    table_each(entry, &state->listings)
        arena_release(((const struct parameter_listing *)entry->value)->arena);
    table_finish(&state->listings);
    table_finish(&state->asked);
    *state = (struct state){0};
}

void parameters_view_set(struct view *view, const struct parameter_listing *listing)
{
    struct state *state = view->state;
    if (listing->row_id != state->row_id)
        return;
    arena_retain(listing->arena);
    const struct parameter_listing *old = table_get(&state->listings, hash_text(0, listing->path));
    table_put(&state->listings, hash_text(0, listing->path), (void *)listing);
    if (old)
        arena_release(old->arena);
    state->latest = listing;
    view_invalidate(view);
}

static bool is_captured(const struct view *view, const char *path)
{
    vec_each(name, &((const struct state *)view->state)->latest->captured)
        if (filter_same_field(*name, path))
            return true;
    return false;
}

static bool is_split_by(const struct view *view, const char *path)
{
    const char *by_field = subject_of(view).by_field;
    enum split_form form;
    return by_field && filter_same_field(split_name_parse(view->arena, by_field, &form), path);
}

static const char *use_of(const struct view *view, const char *path)
{
    if (!is_captured(view, path))
        return NULL;
    const char *where = subject_of(view).where;
    const struct filter *filter = where ? filter_parse(where, view->arena, NULL) : NULL;
    bool is_tested = false;
    for (size_t i = 0; filter && i < filter->tests.count; i++)
        is_tested |= filter_same_field(filter->tests.items[i].field, path);
    if (is_split_by(view, path))
        return is_tested ? "split, filter" : "split";
    return is_tested ? "filter" : "captured";
}

static const char *example_of(const struct view *view, const struct parameter *parameter)
{
    struct fields example = subject_of(view).example;
    vec_each(field, &example) {
        if (!filter_same_field(field->name, parameter->path))
            continue;
        char *text = value_format(&field->value);
        const char *kept = arena_strdup(view->arena, text);
        free(text);
        return kept;
    }
    return NULL;
}

struct entry {
    const struct parameter *parameter;
    const char *use, *example;
};

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct entry *entry = line->item;
    const struct parameter *parameter = entry->parameter;
    switch (column) {
    case NAME:
        return datum_text(parameter->name, parameter->missing ? INK_MUTED : INK_TEXT);
    case USE:
        return datum_text(entry->use, INK_WARNING | STYLE_BOLD);
    case TYPE:
        return datum_text(parameter->type, INK_MUTED);
    default:
        return parameter->missing ? datum_text("not available", INK_MUTED)
                                  : datum_text(entry->example, INK_ACCENT);
    }
}

static void ask_for(struct view *view, const char *path)
{
    struct state *state = view->state;
    table_put(&state->asked, hash_text(0, path), state);
    scene_send(view->scene,
               (struct tui_command){TUI_WANT_PARAMETERS, .row_id = state->row_id,
                                    .path = arena_strdup(view->scene->command_arena, path)});
}

static void enter(struct view *view)
{
    struct state *state = view->state;
    if (state->row_id != view->scene->chosen) {
        forget(view);
        state->row_id = view->scene->chosen;
        table_finish(&view->listing.toggled);
        view->listing.pinned = false;
    }
    ask_for(view, "");
}

static void add_members(struct view *view, const char *path, int depth)
{
    struct state *state = view->state;
    const struct parameter_listing *listing = table_get(&state->listings, hash_text(0, path));
    if (!listing) {
        if (!table_get(&state->asked, hash_text(0, path)))
            ask_for(view, path);
        return;
    }
    vec_each(parameter, &listing->parameters) {
        struct entry *entry = arena_new(view->arena, struct entry, 1);
        *entry =
            (struct entry){parameter, use_of(view, parameter->path), example_of(view, parameter)};
        struct line line = {hash_text(0, parameter->path), .depth = depth, .fold = FOLD_LEAF,
                            .item = entry};
        if (parameter->has_members)
            line.fold = listing_fold(&view->listing, line.key, FOLD_CLOSED);
        if (line.fold == FOLD_OPEN || VIEW_ADMITS(view, parameter->path))
            vec_push(&view->listing.lines, line);
        if (line.fold == FOLD_OPEN && strlen(parameter->path) > strlen(path))
            add_members(view, parameter->path, depth + 1);
    }
}

static void build(struct view *view)
{
    add_members(view, "", 0);
}

static const struct parameter *selected(const struct view *view)
{
    const struct line *line = listing_selected(&view->listing);
    return line ? ((const struct entry *)line->item)->parameter : NULL;
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct state *state = view->state;
    const struct parameter_listing *root = table_get(&state->listings, hash_text(0, ""));
    const struct parameter *parameter = selected(view);
    struct subject subject = subject_of(view);
    struct panel panel = view_draw_listing(view, canvas, area, "Parameters");
    panel_name(&panel.title, subject.name);
    if (subject.where)
        panel_label(&panel.title, INK_WARNING, "where %s", subject.where);
    if (!root)
        panel_notice(canvas, panel.inside, "Reading debug information", "Counting goes on.");
    else
        view_explain_empty(view, canvas, panel.inside, "It has no parameters",
                           root->problem ? root->problem : "Press Esc to go back.");
    if (!root || !parameter)
        return;
    panel_label(&panel.status, INK_MUTED, "%s", parameter->path);
    if (parameter->missing || root->problem)
        panel_label(&panel.status, INK_WARNING, "%s",
                    parameter->missing ? parameter->missing : root->problem);
}

static void send_edit(struct view *view, struct row_edit edit)
{
    edit.row_id = ((const struct state *)view->state)->row_id;
    edit.text = arena_strdup(view->scene->command_arena, edit.text);
    scene_send(view->scene, (struct tui_command){TUI_EDIT_ROW, .edit = edit});
}

/* Goes back to the row, where its values will show. */
static void split_by(struct view *view, const struct parameter *parameter, bool converts)
{
    struct scene *scene = view->scene;
    uint32_t id = ((const struct state *)view->state)->row_id;
    if (!converts && is_split_by(view, parameter->path)) {
        send_edit(view, (struct row_edit){EDIT_SPLIT, .text = ""});
        return;
    }
    enum split_form converted = parameter->kind == VALUE_TEXT ? SPLIT_BY_SQL : SPLIT_BY_PATH;
    send_edit(view, (struct row_edit){EDIT_SPLIT, .text = parameter->path,
                                      .form = converts ? converted : SPLIT_BY_VALUE});
    scene->last_split = id;
    enum view_id tab = snapshot_event(view->model->now, id) ? VIEW_EVENTS : VIEW_FUNCTIONS;
    table_remove(&scene->views[tab].listing.toggled, id);
    view_show(scene, tab);
}

static bool act(struct view *view, struct request request)
{
    const struct parameter *parameter = selected(view);
    if (!parameter)
        return request.action == ACTION_WHERE;
    bool is_choice = request.action == ACTION_OPEN || request.action == ACTION_MARK;
    if ((!is_choice && request.action != ACTION_SPLIT && request.action != ACTION_WHERE))
        return false;
    bool is_value = parameter->kind != VALUE_UNREADABLE;
    if (parameter->has_members &&
        (!is_value || (request.action == ACTION_OPEN && parameter->kind == VALUE_HEX))) {
        listing_act(&view->listing, (struct request){ACTION_FOLD, 0});
        view_invalidate(view);
    } else if (request.action == ACTION_MARK && is_captured(view, parameter->path)) {
        send_edit(view, (struct row_edit){EDIT_DROP, .text = parameter->path});
    } else if (parameter->missing || !is_value) {
        scene_say(view->scene, TUI_WARNING, "%.200s cannot be captured: %s", parameter->path,
                  parameter->missing ? parameter->missing : "it is no single value");
    } else if (request.action == ACTION_MARK) {
        send_edit(view, (struct row_edit){EDIT_CAPTURE, .text = parameter->path});
    } else if (request.action == ACTION_WHERE) {
        condition_view_open(view->scene, ((const struct state *)view->state)->row_id,
                            parameter->path, NULL);
    } else {
        split_by(view, parameter, request.argument);
    }
    return true;
}

const struct view_type parameters_view = {
    .title = "Parameters",
    .state_size = sizeof(struct state),
    .columns = columns,
    .sort = -1,
    .cell = cell,
    .enter = enter,
    .build = build,
    .draw = draw,
    .act = act,
    .finish = forget,
};
