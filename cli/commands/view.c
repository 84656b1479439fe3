#include "cli/commands/command.h"

#include "cli/commands/viewer.h"
#include "cli/common/terminal.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/text.h"

static int run(const struct arguments *arguments, struct error *error)
{
    if (arguments->words.count != 1) {
        error_usage(error, "view takes one snapshot file, or - for standard input");
        return error->kind;
    }
    struct viewed_file file = {.path = arguments->words.items[0]};
    file.snapshot = snapshot_load(file.path, error);
    if (file.snapshot && terminal_is_usable())
        viewer_run(arguments, &file, NULL, error);
    else if (file.snapshot)
        snapshot_write_report(stdout, file.snapshot, terminal_wants_ascii(arguments));
    snapshot_release(file.snapshot);
    return error->kind;
}

const struct command view_command = {
    .name = "view",
    .summary = "open a saved snapshot in the dashboard",
    .usage = "FILE",
    .details = "FILE may be - for standard input. Without a terminal, it prints the report.\n",
    .examples = "perfdash view slow.json\n"
                "ssh db1 cat slow.json | perfdash view -\n",
    .options = {terminal_options},
    .run = run,
};
