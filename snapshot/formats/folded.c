#include "snapshot/formats/folded.h"

#include "base/table.h"
#include "base/text.h"
#include "base/vec.h"
#include "snapshot/call_paths.h"
#include "snapshot/incidents.h"
#include "snapshot/stats.h"
#include "snapshot/why_paths.h"

#include <inttypes.h>
#include <string.h>

/* The format has no way to quote its separator, which Rust's array types hold. */
static void put_text(FILE *stream, const char *text)
{
    char *name = *text ? text_clean(text, strlen(text)) : xstrdup("?");
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ',';
    fputs(name, stream);
    free(name);
}

/* It has no place for a mark but the name. */
static void put_name(FILE *stream, const struct row *row, struct estimate total_ns)
{
    put_text(stream, row ? row->name : "");
    if (total_ns.sampled)
        fputs(total_ns.value < 0 ? " [at least]" : " [estimated]", stream);
}

static void put_path(FILE *stream, const struct snapshot *snapshot, const struct call_path *paths,
                     size_t index)
{
    const struct tree_node *node = &snapshot->tree.items[index];
    if (node->parent >= 0) {
        put_path(stream, snapshot, paths, (size_t)node->parent);
        fputc(';', stream);
    }
    put_name(stream, snapshot_row(snapshot, node->row_id), paths[index].total_ns);
}

static int64_t whole_ns(double ns)
{
    return (int64_t)MIN(ns + 0.5, 9e18);
}

static void put_row_without_path(FILE *stream, const struct snapshot *snapshot,
                                 const struct row *row)
{
    struct estimate total_ns = row_sampling(row, snapshot, NULL).time_ns;
    int64_t weight = row->figures.self_ns < 0 ? row->figures.total_ns : row->figures.self_ns;
    if (total_ns.sampled) {
        bool timed = row->figures.total_ns > 0;
        double self_share = timed ? (double)weight / (double)row->figures.total_ns : 1;
        weight = whole_ns(MAX(estimate_shown(total_ns), 0) * self_share);
    }
    if (weight > 0) {
        put_name(stream, row, total_ns);
        fprintf(stream, " %" PRId64 "\n", weight);
    }
}

void snapshot_write_folded(FILE *stream, const struct snapshot *snapshot)
{
    struct arena *arena = arena_create();
    const struct call_path *paths =
        call_paths_estimate(arena, snapshot->tree.items, snapshot, NULL);
    struct table in_tree = {0};
    for (size_t i = 0; i < snapshot->tree.count; i++) {
        const struct tree_node *node = &snapshot->tree.items[i];
        table_put(&in_tree, node->row_id, (void *)node);
        int64_t weight = paths[i].self_ns.sampled ? whole_ns(paths[i].rest_ns) : node->self_ns;
        if (weight > 0) {
            put_path(stream, snapshot, paths, i);
            fprintf(stream, " %" PRId64 "\n", weight);
        }
    }
    vec_each(row, &snapshot->functions)
        if (!table_get(&in_tree, row->id))
            put_row_without_path(stream, snapshot, row);
    table_finish(&in_tree);
    arena_release(arena);
}

void snapshot_write_folded_why(FILE *stream, const struct snapshot *snapshot)
{
    struct incident_members members = incidents_of(snapshot);
    VEC(const struct slow_call *) calls = {0};
    for (size_t i = 0; i < members.count; i += members.items[i].inner_count + 1)
        vec_push(&calls, members.items[i].call);
    struct arena *arena = arena_create();
    struct why_paths paths = why_paths_of(arena, calls.items, calls.count);
    vec_each(path, &paths) {
        vec_each(name, &path->names) {
            fputs(name == path->names.items ? "" : ";", stream);
            put_text(stream, *name);
        }
        fprintf(stream, " %" PRId64 "\n", path->ns);
    }
    arena_release(arena);
    vec_finish(&calls);
    vec_finish(&members);
}
