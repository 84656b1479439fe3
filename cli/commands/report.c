#include "cli/commands/command.h"

#include "base/file.h"
#include "cli/common/terminal.h"
#include "snapshot/formats/csv.h"
#include "snapshot/formats/folded.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/prometheus.h"
#include "snapshot/formats/text.h"
#include "snapshot/formats/trace.h"

#include <string.h>

enum format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_PROMETHEUS,
    FORMAT_FOLDED,
    FORMAT_TRACE,
};

struct request {
    const struct snapshot *snapshot;
    enum format format;
    bool ascii, with_fields, why;
};

static const struct option_spec options[] = {
    {"format", 'f', "FORMAT", "text, csv, json, prometheus, folded or trace"},
    {"output", 'o', "FILE", "write to FILE, not to standard output"},
    {"with-fields", 0, NULL, "prometheus: add the values captured by --by"},
    {"why", 0, NULL, "folded: the stacks inside the slowest calls"},
    {"ascii", 0, NULL, "text: ASCII characters only"},
    {0},
};

static bool parse_format(const char *name, enum format *format, struct error *error)
{
    static const char *const names[] = {
        [FORMAT_TEXT] = "text",     [FORMAT_CSV] = "csv",
        [FORMAT_JSON] = "json",     [FORMAT_PROMETHEUS] = "prometheus",
        [FORMAT_FOLDED] = "folded", [FORMAT_TRACE] = "trace",
    };
    for (*format = 0; *format < COUNT_OF(names); ++*format) {
        if (!name || strcasecmp(name, names[*format]) == 0)
            return true;
    }
    return error_usage(
        error, "unknown format '%s'; use text, csv, json, prometheus, folded or trace", name);
}

static bool write_report(FILE *stream, const void *context, struct error *error)
{
    const struct request *request = context;
    switch (request->format) {
    case FORMAT_TEXT:
        snapshot_write_report(stream, request->snapshot, request->ascii);
        break;
    case FORMAT_CSV:
        snapshot_write_csv(stream, request->snapshot);
        break;
    case FORMAT_JSON:
        return snapshot_write_json(stream, request->snapshot, error);
    case FORMAT_PROMETHEUS:
        snapshot_write_prometheus(stream, request->snapshot, request->with_fields);
        break;
    case FORMAT_FOLDED:
        if (request->why)
            snapshot_write_folded_why(stream, request->snapshot);
        else
            snapshot_write_folded(stream, request->snapshot);
        break;
    case FORMAT_TRACE:
        snapshot_write_trace(stream, request->snapshot);
        break;
    }
    return true;
}

static int run(const struct arguments *arguments, struct error *error)
{
    struct request request = {
        .ascii = terminal_wants_ascii(arguments),
        .with_fields = arguments_has(arguments, "with-fields"),
        .why = arguments_has(arguments, "why"),
    };
    const char *output = arguments_value(arguments, "output");
    if (arguments->words.count != 1)
        error_usage(error, "report takes one snapshot file, or - for standard input");
    else if (parse_format(arguments_value(arguments, "format"), &request.format, error))
        request.snapshot = snapshot_load(arguments->words.items[0], error);
    if (request.snapshot)
        file_save(output ? output : "-", write_report, &request, error);
    snapshot_release(request.snapshot);
    return error->kind;
}

const struct command report_command = {
    .name = "report",
    .summary = "print a snapshot as text, CSV, JSON, metrics, stacks or a trace",
    .usage = "FILE [--format text|csv|json|prometheus|folded|trace]",
    .details = "FILE may be - for standard input. The default format is text.\n",
    .examples = "perfdash report slow.json\n"
                "perfdash report slow.json --format csv -o slow.csv\n"
                "perfdash report slow.json --format folded | flamegraph.pl > slow.svg\n"
                "perfdash report slow.json --format trace -o slow.trace.json\n",
    .options = {options},
    .run = run,
};
