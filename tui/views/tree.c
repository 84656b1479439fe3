/* The call paths among the probed functions. */
#include "snapshot/call_paths.h"
#include "tui/draw/graph.h"
#include "tui/views/views.h"
#include "tui/widgets/row_charts.h"
#include "tui/widgets/row_facts.h"

enum {
    NAME,
    CALLS,
    TOTAL,
    SELF,
    AVG,
    SHARE,
    METER,
};

static const struct column columns[] = {
    [NAME] = {"CALL PATH", 22, 0, COLUMN_TEXT | COLUMN_MAIN, 0, "name"},
    [CALLS] = {"CALLS", 6, 1, 0, 8, "completed calls along this path"},
    [TOTAL] = {"TOTAL", 7, 0, 0, 8, "their time"},
    [SELF] = {"SELF", 7, 2, 0, 8, "their time outside other probed calls"},
    [AVG] = {"AVG", 7, 4, 0, 8, "average time of a call"},
    [SHARE] = {"SHARE", 6, 3, 0, 8, "of all the time in the tree"},
    [METER] = {"", 8, 5, COLUMN_UNSORTED, 50, NULL},
    {0},
};

struct node {
    const struct row *row;
    uint64_t key; /* of the whole path */
    const struct tree_node *seen;
    const struct call_path *path;
    struct estimate shown_ns; /* its children's time if it has not returned yet */
    struct estimate share;
    bool matches, wanted; /* by the filter, itself or above; or that, or something below */
    struct node *first_child, *next_sibling;
};

static struct datum cell(const void *context, const struct line *line, int column)
{
    (void)context;
    const struct node *node = line->item;
    bool open = node->seen->calls == 0 && node->shown_ns.low > 0;
    switch (column) {
    case NAME:
        return datum_name(node->row->name,
                          open ? "has not returned" : row_state_word(node->row->state));
    case CALLS:
        return datum_within(datum_estimate(DATUM_COUNT, node->path->calls),
                            node->row->count_accuracy);
    case TOTAL:
        return datum_marked(datum_estimate(DATUM_DURATION, node->shown_ns), open ? ">" : NULL);
    case SELF:
        return open ? datum_total(UNKNOWN)
                    : datum_self(datum_estimate(DATUM_DURATION, node->path->self_ns),
                                 node->row->has_unprobed_callees);
    case AVG:
        return datum_whole(DATUM_DURATION, node->seen->calls > 0 && node->seen->total_ns >= 0
                                               ? node->seen->total_ns / node->seen->calls
                                               : UNKNOWN);
    default:
        return datum_estimate(column == SHARE ? DATUM_PERCENT : DATUM_METER, node->share);
    }
}

/*
 * Time spent before a function's callees were probed counts as its own, and would drown theirs.
 * So after a drill-down the tree starts afresh.
 */
static const struct snapshot *start_of(const struct view *view)
{
    const struct model *model = view->model;
    return model->drilled_at && !view->variant ? model->drilled_at : model->baseline;
}

static uint64_t *path_keys(struct arena *arena, const struct snapshot *snapshot)
{
    uint64_t *keys = arena_new(arena, uint64_t, snapshot->tree.count);
    for (size_t i = 0; i < snapshot->tree.count; i++) {
        const struct tree_node *node = &snapshot->tree.items[i];
        keys[i] =
            hash_number(hash_number(0, node->parent < 0 ? 0 : keys[node->parent]), node->row_id);
    }
    return keys;
}

static void subtract_start(struct view *view, struct tree_node *nodes, const uint64_t *node_keys,
                           size_t count)
{
    const struct snapshot *start = start_of(view);
    if (!start)
        return;
    struct table by_key = {0};
    for (size_t i = 0; i < count; i++)
        table_put(&by_key, node_keys[i], &nodes[i]);
    const uint64_t *keys = path_keys(view->arena, start);
    for (size_t i = 0; i < start->tree.count; i++) {
        const struct tree_node *old = &start->tree.items[i];
        struct tree_node *node = table_get(&by_key, keys[i]);
        if (node) {
            node->calls = model_difference(node->calls, old->calls);
            node->total_ns = model_difference(node->total_ns, old->total_ns);
            node->self_ns = model_difference(node->self_ns, old->self_ns);
        }
    }
    table_finish(&by_key);
}

/* Returns a node that stands above all the roots. */
static struct node *make_nodes(struct view *view)
{
    const struct snapshot *now = view->model->now;
    size_t count = now->tree.count;
    struct node *nodes = arena_new(view->arena, struct node, count + 1), *top = &nodes[count];
    const uint64_t *keys = path_keys(view->arena, now);
    struct tree_node *seen = arena_copy_vec(view->arena, &now->tree);
    subtract_start(view, seen, keys, count);
    const struct call_path *paths = call_paths_estimate(view->arena, seen, now, start_of(view));
    for (size_t i = 0; i < count; i++) {
        const struct tree_node *from = &seen[i];
        const struct row *row = snapshot_row(now, from->row_id);
        nodes[i] = (struct node){.row = row, .key = keys[i], .seen = from, .path = &paths[i]};
        nodes[i].matches = (from->parent >= 0 && nodes[from->parent].matches) ||
                           (row && VIEW_ADMITS(view, row->name));
    }
    /* Backwards, so that a node is complete before it is added to its parent. */
    for (size_t i = count; i-- > 0;) {
        int32_t above = now->tree.items[i].parent;
        struct node *node = &nodes[i], *parent = above < 0 ? top : &nodes[above];
        if (node->seen->calls != 0)
            node->shown_ns = node->path->total_ns;
        node->wanted |= node->matches;
        parent->shown_ns = estimate_add(parent->shown_ns, node->shown_ns);
        parent->wanted |= node->wanted;
        node->next_sibling = parent->first_child;
        parent->first_child = node;
    }
    double all_ns = estimate_shown(top->shown_ns);
    for (size_t i = 0; i < count; i++) {
        double part_ns = estimate_shown(nodes[i].shown_ns);
        nodes[i].share = estimate_exact(all_ns > 0 && part_ns >= 0 ? part_ns / all_ns : UNKNOWN);
        nodes[i].share.sampled = top->shown_ns.sampled || nodes[i].shown_ns.sampled;
    }
    return top;
}

/* Pushes a node's children so that the first of them is on top. */
static void push_children(struct view *view, struct lines *pending, const struct node *parent,
                          int depth)
{
    struct lines children = {0};
    for (const struct node *node = parent->first_child; node; node = node->next_sibling) {
        if (!node->row || !node->wanted)
            continue;
        struct line line = {node->key, node->row->id, .depth = depth, .item = node};
        line.flag = row_state_flag(node->row->state, view->scene->glyphs);
        if (node->first_child)
            line.fold = listing_fold(&view->listing, node->key, FOLD_OPEN);
        else
            line.fold = FOLD_LEAF;
        vec_push(&children, line);
    }
    listing_sort(&view->listing, &children);
    for (size_t i = children.count; i-- > 0;)
        vec_push(pending, children.items[i]);
    vec_finish(&children);
}

static void build(struct view *view)
{
    if (!view->model->now)
        return;
    /* No recursion: a file may hold a path of any depth. */
    struct lines pending = {0};
    push_children(view, &pending, make_nodes(view), 0);
    while (pending.count > 0) {
        struct line line = pending.items[--pending.count];
        vec_push(&view->listing.lines, line);
        if (line.fold == FOLD_OPEN)
            push_children(view, &pending, line.item, line.depth + 1);
    }
    vec_finish(&pending);
}

static void draw(struct view *view, struct canvas *canvas, struct rect area)
{
    const struct model *model = view->model;
    const struct snapshot *start = start_of(view);
    struct panel panel = view_draw_listing(view, canvas, area, "Call paths");
    if (start && start == model->drilled_at)
        panel_label(&panel.title, INK_ACCENT, "since drilling down, %s ago",
                    graph_span_text(model->now->elapsed_ns - start->elapsed_ns).text);
    else
        panel_label(&panel.title, INK_ACCENT, "%s", model_totals_text(model));
    if (model->thread.pid)
        panel_label(&panel.title, INK_WARNING, "all threads");
    const struct line *line = listing_selected(&view->listing);
    if (line && ((const struct node *)line->item)->row->has_unprobed_callees)
        panel_label(&panel.status, INK_MUTED, CALLEES_MARK " includes unprobed callees");
    if (line && scene_meets(view->scene, NEEDS_TARGET))
        panel_label(&panel.status, INK_MUTED, "d probes what the selected function calls");
    view_explain_empty(view, canvas, panel.inside, "No call has returned yet",
                       "The paths among the probed functions show here. "
                       "Press d on a function to probe the ones that it calls.");
}

static bool act(struct view *view, struct request request)
{
    const struct line *line = listing_selected(&view->listing);
    if (request.action != ACTION_OPEN || !line)
        return false;
    listing_select(&view->listing, view->listing.cursor);
    view_show(view->scene, VIEW_DETAIL);
    return true;
}

const struct view_type tree_view = {
    .title = "Tree",
    .none_in_file = "This file has no call paths",
    .columns = columns,
    .sort = TOTAL,
    .cell = cell,
    .build = build,
    .draw = draw,
    .act = act,
};
