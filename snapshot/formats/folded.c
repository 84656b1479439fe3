#include "snapshot/formats/folded.h"

#include "base/table.h"
#include "base/text.h"
#include "base/vec.h"

#include <inttypes.h>
#include <string.h>

/* The format has no way to quote its separator, which Rust's array types hold. */
static void put_name(FILE *stream, const struct row *row)
{
    char *name = row && *row->name ? text_clean(row->name, strlen(row->name)) : xstrdup("?");
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ',';
    fputs(name, stream);
    free(name);
}

static void put_path(FILE *stream, const struct snapshot *snapshot, const struct tree_node *node)
{
    if (node->parent >= 0) {
        put_path(stream, snapshot, &snapshot->tree.items[node->parent]);
        fputc(';', stream);
    }
    put_name(stream, snapshot_row(snapshot, node->row_id));
}

void snapshot_write_folded(FILE *stream, const struct snapshot *snapshot)
{
    struct table in_tree = {0};
    vec_each(node, &snapshot->tree) {
        table_put(&in_tree, node->row_id, (void *)node);
        if (node->self_ns > 0) {
            put_path(stream, snapshot, node);
            fprintf(stream, " %" PRId64 "\n", node->self_ns);
        }
    }
    vec_each(row, &snapshot->functions) {
        int64_t weight = row->figures.self_ns < 0 ? row->figures.total_ns : row->figures.self_ns;
        if (weight > 0 && !table_get(&in_tree, row->id)) {
            put_name(stream, row);
            fprintf(stream, " %" PRId64 "\n", weight);
        }
    }
    table_finish(&in_tree);
}
