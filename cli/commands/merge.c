#include "cli/commands/command.h"

#include "base/file.h"
#include "snapshot/formats/json.h"
#include "snapshot/merge.h"

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "where the sum goes; - is standard output"},
    {0},
};

static bool add_file(struct merge *merge, const char *path, struct error *error)
{
    const struct snapshot *snapshot = snapshot_load(path, error);
    bool ok = snapshot && (merge_add(merge, snapshot, error) || error_prefix(error, "%s", path));
    snapshot_release(snapshot);
    return ok;
}

static int run(const struct arguments *arguments, struct error *error)
{
    const char *output = arguments_value(arguments, "output");
    if (!arguments->words.count || !output) {
        error_usage(error, "merge needs snapshot files and -o: perfdash merge FILE... -o FILE");
        return error->kind;
    }
    struct merge *merge = merge_create();
    bool ok = file_check_writable(output, error);
    vec_each(path, &arguments->words)
        ok = ok && add_file(merge, *path, error);
    if (ok) {
        const struct snapshot *sum = merge_result(merge);
        file_save(output, snapshot_write_json, sum, error);
        snapshot_release(sum);
    }
    merge_destroy(merge);
    return error->kind;
}

const struct command merge_command = {
    .name = "merge",
    .summary = "add up snapshots from many hosts or runs",
    .usage = "FILE... -o FILE",
    .details = "Counts and histograms add up exactly, in any order. The slowest calls keep their\n"
               "origin. Times add up too, so a merged rate is the average of one target.\n",
    .examples = "perfdash merge web-*.json -o fleet.json\n"
                "perfdash merge run1.json run2.json -o - | perfdash report -\n",
    .options = {options},
    .run = run,
};
