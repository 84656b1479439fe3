#include "cli/commands/command.h"

#include "cli/commands/viewer.h"
#include "cli/common/message.h"
#include "cli/common/terminal.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/text_counters.h"
#include "snapshot/formats/text_diff.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    EXIT_REGRESSION = 3
};

struct limit {
    enum measure measure;
    double share;
};

struct gate {
    VEC(struct limit) limits;
    int64_t min_calls;
};

static const struct option_spec options[] = {
    {"fail-above", 0, "WHAT=PERCENT", "exit 3 if mean, p50, p90, p99 or max rose more"},
    {"min-calls", 0, "N", "never fail on a function with fewer timed calls"},
    {"view", 0, NULL, "open the dashboard, with the histograms overlaid"},
    {0},
};

static bool add_limit(struct gate *gate, const char *text, struct error *error)
{
    size_t length = strcspn(text, "=");
    for (enum measure measure = MEASURE_MEAN; measure < MEASURE_COUNT && text[length]; measure++) {
        const char *name = measure_name(measure);
        if (strlen(name) != length || strncasecmp(text, name, length) != 0)
            continue;
        struct limit limit = {.measure = measure};
        if (!units_parse_percent(text + length + 1, &limit.share, error))
            return error_prefix(error, "--fail-above %s", text);
        vec_push(&gate->limits, limit);
        return true;
    }
    return error_usage(error,
                       "--fail-above %s: expected mean, p50, p90, p99 or max, and a percentage, as "
                       "in p99=10%%",
                       text);
}

static bool read_gate(struct gate *gate, const struct arguments *arguments, struct error *error)
{
    vec_each(use, &arguments->options) {
        if (option_is(use, "fail-above") && !add_limit(gate, use->value, error))
            return false;
    }
    const char *count = arguments_value(arguments, "min-calls");
    if (count && count[strspn(count, "0123456789")])
        return error_usage(error, "--min-calls %s: expected a whole number", count);
    gate->min_calls = count ? strtoll(count, NULL, 10) : 0;
    return true;
}

/* As in "max >=+900% (50.0ms to >=500ms)". The caller frees it. */
static char *describe_change(const struct diff_entry *entry, enum measure measure, bool ascii)
{
    return xprintf("%s %s%s (%s%s to %s%s)", measure_name(measure),
                   diff_change_mark(entry, measure),
                   diff_format_change(diff_change(entry, measure)).text,
                   accuracy_mark(entry->old.accuracy[measure]),
                   units_duration((int64_t)MIN(entry->old.values[measure], 9e18), ascii).text,
                   accuracy_mark(entry->new.accuracy[measure]),
                   units_duration((int64_t)MIN(entry->new.values[measure], 9e18), ascii).text);
}

/* Says nothing of a pass, unless that rests on a bound. */
static void report_verdict(const struct diff_entry *entry, const struct limit *limit, bool failed,
                           bool ascii)
{
    enum measure measure = limit->measure;
    bool weak = diff_support(entry, measure) < measure_calls_needed(measure);
    char *change = describe_change(entry, measure, ascii);
    if (failed)
        message_print("regression: %s: %s is above the limit of %g%%%s%s",
                      message_name(entry->name).text, change, limit->share * 100,
                      weak ? ", though on too few calls to trust" : "",
                      entry->old.accuracy[measure] == ACCURACY_AT_LEAST
                          ? "; the old figure is only a lower bound"
                          : "");
    else if (entry->new.accuracy[measure] == ACCURACY_AT_LEAST)
        message_print(
            "%s: %s is within the limit of %g%%, but the new figure is only a lower bound",
            message_name(entry->name).text, change, limit->share * 100);
    free(change);
}

static bool has_enough_calls(const struct gate *gate, const struct diff_entry *entry,
                             enum measure measure)
{
    if (MAX(diff_support(entry, measure), 0) >= gate->min_calls)
        return true;
    if (entry->old.sampled || entry->new.sampled)
        message_print(
            "%s: %s is not judged: it was sampled, and fewer than --min-calls of its calls "
            "are known; there may have been more",
            message_name(entry->name).text, measure_name(measure));
    return false;
}

/* A gate that found nothing to compare must not pass as if all were well. */
static int judge(const struct gate *gate, const struct diff *diff, bool ascii, struct error *error)
{
    const double rounding = 1e-12;
    int status = 0;
    bool compared = false;
    vec_each(entry, &diff->entries) {
        vec_each(limit, &gate->limits) {
            double change = diff_change(entry, limit->measure);
            if (isnan(change) || !has_enough_calls(gate, entry, limit->measure))
                continue;
            compared = true;
            bool failed = change > limit->share + rounding;
            report_verdict(entry, limit, failed, ascii);
            status = failed ? EXIT_REGRESSION : status;
        }
    }
    if (gate->limits.count && !compared)
        error_fail(error, "--fail-above has nothing to judge: no function has %s in both snapshots",
                   gate->min_calls ? "--min-calls timed calls" : "timed calls");
    return status;
}

static bool check_usage(const struct arguments *arguments, struct error *error)
{
    if (arguments->words.count != 2)
        return error_usage(error, "diff takes two snapshot files: perfdash diff OLD NEW");
    if (strcmp(arguments->words.items[0], "-") == 0 && strcmp(arguments->words.items[1], "-") == 0)
        return error_usage(error, "only one of OLD and NEW can be standard input");
    return true;
}

static int compare(const struct arguments *arguments, const struct gate *gate,
                   const struct viewed_file *old, const struct viewed_file *new,
                   struct error *error)
{
    bool viewing = arguments_has(arguments, "view") && terminal_is_usable();
    if (viewing && !viewer_run(arguments, new, old, error))
        return error->kind;
    bool ascii = terminal_wants_ascii(arguments);
    struct diff *diff = diff_create(old->snapshot, new->snapshot);
    if (!viewing) {
        diff_write_text(stdout, diff, ascii);
        text_write_counter_changes(stdout, old->snapshot, new->snapshot);
    }
    if (gate->limits.count)
        fflush(stdout);
    int status = judge(gate, diff, ascii, error);
    diff_destroy(diff);
    return status;
}

static int run(const struct arguments *arguments, struct error *error)
{
    struct gate gate = {0};
    struct viewed_file files[2] = {0};
    bool ok = check_usage(arguments, error) && read_gate(&gate, arguments, error);
    for (size_t i = 0; ok && i < COUNT_OF(files); i++) {
        files[i].path = arguments->words.items[i];
        files[i].snapshot = snapshot_load(files[i].path, error);
        ok = files[i].snapshot != NULL;
    }
    int status = ok ? compare(arguments, &gate, &files[0], &files[1], error) : (int)error->kind;
    snapshot_release(files[0].snapshot);
    snapshot_release(files[1].snapshot);
    vec_finish(&gate.limits);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare two snapshots, or fail a build that got slower",
    .usage = "OLD NEW [--fail-above p99=10%]",
    .details = "Functions are matched by module and name, across rebuilds.\n",
    .examples = "perfdash diff before.json after.json\n"
                "perfdash diff before.json after.json --view\n"
                "perfdash diff main.json branch.json --fail-above p99=10% --fail-above mean=5%\n",
    .options = {options, terminal_options},
    .run = run,
};
