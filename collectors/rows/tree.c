#include "collectors/rows/tree.h"

enum {
    AT_ROOT = -1
};

/* Where one of the kernel's nodes is in the snapshot's tree. */
struct placement {
    int32_t index;
    bool counted; /* false for a function that is not shown: it stands for its parent */
};

/* Paths never change, so each of the kernel's nodes is placed once. */
struct tree {
    struct live_rows *live_rows;
    VEC(struct placement) placements; /* by the kernel's index, less one */
    VEC(struct tree_node) paths;
    struct table by_path; /* parent and row to an index, plus one */
};

struct tree *tree_create(struct live_rows *live_rows)
{
    struct tree *tree = xcalloc(1, sizeof *tree);
    *tree = (struct tree){.live_rows = live_rows};
    return tree;
}

void tree_destroy(struct tree *tree)
{
    if (!tree)
        return;
    vec_finish(&tree->placements);
    vec_finish(&tree->paths);
    table_finish(&tree->by_path);
    free(tree);
}

static struct placement place(struct tree *tree, struct pd_node_key key)
{
    bool has_parent = key.parent && key.parent <= tree->placements.count;
    int32_t parent = has_parent ? tree->placements.items[key.parent - 1].index : AT_ROOT;
    const struct live_row *row = live_rows_get(tree->live_rows, key.row);
    if (!row || row->hidden)
        return (struct placement){parent, false};
    uint64_t path = (uint64_t)(uint32_t)parent << 32 | key.row;
    uintptr_t number = (uintptr_t)table_get(&tree->by_path, path);
    if (!number) {
        vec_push(&tree->paths, (struct tree_node){.parent = parent, .row_id = key.row});
        number = tree->paths.count;
        table_put(&tree->by_path, path, (void *)number);
    }
    return (struct placement){(int32_t)number - 1, true};
}

void tree_collect(struct tree *tree, struct snapshot *snapshot)
{
    struct mapped_array *nodes = &tree->live_rows->maps->nodes;
    for (struct pd_node *node; (node = mapped_at(nodes, tree->placements.count + 1));) {
        if (!SHARED_LOAD(node->key.row))
            break;
        struct placement placement = place(tree, node->key);
        vec_push(&tree->placements, placement);
    }
    struct tree_node *list = arena_copy_vec(snapshot->arena, &tree->paths);
    for (size_t i = 0; i < tree->placements.count; i++) {
        if (!tree->placements.items[i].counted)
            continue;
        struct pd_node *node = mapped_at(nodes, i + 1);
        struct tree_node *sum = &list[tree->placements.items[i].index];
        sum->calls += (int64_t)SHARED_LOAD(node->calls);
        int64_t child_ns = (int64_t)SHARED_LOAD(node->child_ns);
        int64_t total_ns = (int64_t)SHARED_LOAD(node->total_ns);
        sum->total_ns += total_ns;
        sum->self_ns += MAX(total_ns - child_ns, 0);
    }
    snapshot->tree.items = list;
    snapshot->tree.count = tree->paths.count;
}
