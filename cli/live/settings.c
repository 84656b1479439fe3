#include "cli/live/settings.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/rules/syntax.h"
#include "collectors/symbols/debuginfod.h"

#include <string.h>
#include <strings.h>

#define DEFAULT_COOLDOWN_NS (10 * NS_PER_S)

enum {
    DEFAULT_AUTO_COUNT = 10,
    MOST_AUTO_COUNT = 10000,
};

const char *const live_most_used[] = {"stuck", "preset", "duration", "output", "batch", NULL};

const struct option_spec target_options[] = {
    {.help = "What to probe"},
    {"duration", 'd', "T", "end after T: 500ms, 2s, 1.5m, 1h"},
    {"auto", 0, "[=N]", "probe the N busiest functions (10)"},
    {"wait", 0, NULL, "let a PROBE wait for a library or an exec"},
    {"agent", 0, NULL, "load a library into a .NET target, to time methods"},
    {"no-children", 0, NULL, "leave the target's descendants alone"},
    {"debuginfod", 0, NULL, "download debug files from DEBUGINFOD_URLS"},
    {"plain-plan", 0, NULL, "probe first instructions and returns, to compare"},
    {0},
};

const struct option_spec output_options[] = {
    {.help = "Output"},
    {"batch", 'b', NULL, "no dashboard: a table each interval"},
    {"format", 0, "text|json", "batch output; json is one line an interval"},
    {"json", 0, NULL, "the same as --format json"},
    {"quiet", 'q', NULL, "no dashboard and no tables"},
    {"output", 'o', "FILE", "save a snapshot at the end and on SIGUSR1"},
    {"log", 0, "FILE", "append calls and events to a CSV file"},
    {"log-above", 0, "T", "log only calls slower than T"},
    {"listen", 0, "[HOST:]PORT", "serve Prometheus metrics"},
    {"listen-fields", 0, NULL, "serve the rows of --by too"},
    {"baseline", 0, "FILE", "overlay the histograms of a snapshot"},
    {0},
};

const struct option_spec watchdog_options[] = {
    {.help = "Watchdog"},
    {"stuck", 0, "[PROBE=]T", "report calls that are open for longer than T"},
    {"on-stuck", 0, "COMMAND", "run this for a stuck call; see PERFDASH_*"},
    {"limit", 0, "[PROBE=]LIMIT", "report rows over a limit: 'p99>5ms', 'mean>1ms'"},
    {"on-limit", 0, "COMMAND", "run this for a row over its limit"},
    {"cooldown", 0, "T", "least time between two commands (10s)"},
    {"evidence", 0, "FOLDER", "where to save a snapshot of each alarm (.)"},
    {"reattach", 0, NULL, "go on with the target after a restart"},
    {0},
};

static bool read_time(const struct arguments *arguments, const char *name, bool may_be_zero,
                      int64_t *ns, struct error *error)
{
    const char *text = arguments_value(arguments, name);
    return !text || (may_be_zero ? units_parse_duration : syntax_parse_time)(text, ns, error) ||
           error_prefix(error, "--%s", name);
}

static bool check_needs(const struct arguments *arguments, const char *name, bool met,
                        const char *need, struct error *error)
{
    return met || !arguments_has(arguments, name) ||
           error_usage(error, "--%s needs %s", name, need);
}

static bool read_auto(struct settings *settings, const struct arguments *arguments,
                      struct error *error)
{
    const char *text = arguments_value(arguments, "auto");
    if (!text) {
        bool cannot_ask =
            settings->display != DISPLAY_DASHBOARD && profile_is_empty(&settings->profile);
        if (cannot_ask || arguments_has(arguments, "auto"))
            settings->auto_count = DEFAULT_AUTO_COUNT;
        return true;
    }
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MOST_AUTO_COUNT)
        return error_usage(error, "--auto: '%s' is no number from 1 to %d", text, MOST_AUTO_COUNT);
    settings->auto_count = (size_t)count;
    return true;
}

static const char *read_destination(const struct arguments *arguments, const char *name)
{
    const char *path = arguments_value(arguments, name);
    return path && strcmp(path, "/dev/stdout") == 0 ? "-" : path;
}

static bool read_display(struct settings *settings, const struct arguments *arguments,
                         struct error *error)
{
    const char *format = arguments_value(arguments, "format");
    if (format && strcasecmp(format, "text") != 0 && strcasecmp(format, "json") != 0)
        return error_usage(error, "--format: use text or json here; 'perfdash report' has others");
    bool json = arguments_has(arguments, "json") || (format && strcasecmp(format, "json") == 0);
    int writers = json + (settings->output && strcmp(settings->output, "-") == 0) +
                  (settings->log && strcmp(settings->log, "-") == 0);
    if (writers > 1)
        return error_usage(error, "standard output can carry only one of --json, -o - and --log -");
    settings->stdout_is_data = writers > 0;
    if (json)
        settings->display = DISPLAY_JSON;
    else if (settings->stdout_is_data || arguments_has(arguments, "quiet"))
        settings->display = DISPLAY_NOTHING;
    else if (format || arguments_has(arguments, "batch") || !terminal_is_usable())
        settings->display = DISPLAY_TEXT;
    return true;
}

static bool read_output(struct settings *settings, const struct arguments *arguments,
                        struct error *error)
{
    settings->output = read_destination(arguments, "output");
    settings->log = read_destination(arguments, "log");
    settings->listen = arguments_value(arguments, "listen");
    settings->listen_fields = arguments_has(arguments, "listen-fields");
    settings->baseline = arguments_value(arguments, "baseline");
    settings->looks = terminal_read_options(arguments);
    settings->looks.interval_ns = settings->tuning.interval_ns;
    settings->looks.has_log = settings->log != NULL;
    if (settings->output && settings->log && strcmp(settings->output, settings->log) == 0)
        return error_usage(error, "-o and --log cannot both write to %s", settings->log);
    return read_display(settings, arguments, error) &&
           read_time(arguments, "log-above", true, &settings->log_above_ns, error) &&
           check_needs(arguments, "log-above", settings->log, "--log FILE", error) &&
           check_needs(arguments, "listen-fields", settings->listen, "--listen PORT", error);
}

static bool read_watchdog(struct settings *settings, const struct arguments *arguments,
                          struct error *error)
{
    const struct profile *profile = &settings->profile;
    bool timed = settings->tuning.returns != RETURNS_NONE;
    settings->watchdog = (struct watchdog_options){
        .on_stuck = arguments_value(arguments, "on-stuck"),
        .on_limit = arguments_value(arguments, "on-limit"),
        .evidence_folder = arguments_value(arguments, "evidence"),
        .cooldown_ns = DEFAULT_COOLDOWN_NS,
        .ascii = settings->looks.ascii,
    };
    return read_time(arguments, "cooldown", true, &settings->watchdog.cooldown_ns, error) &&
           check_needs(arguments, "on-stuck", profile_watches_calls(profile),
                       "--stuck T; for a --limit, use --on-limit", error) &&
           check_needs(arguments, "on-stuck",
                       !settings->auto_count || arguments_has(arguments, "auto"),
                       "a PROBE: sampling would also pick functions that are only idle", error) &&
           check_needs(arguments, "on-limit", profile->limits.count > 0, "a --limit", error) &&
           check_needs(arguments, "stuck", timed, "timed calls, not --count-only", error) &&
           check_needs(arguments, "limit", timed, "timed calls, not --count-only", error);
}

bool settings_init(struct settings *settings, const struct arguments *arguments,
                   const char *const *probes, size_t probe_count, double default_overhead,
                   struct error *error)
{
    *settings = (struct settings){
        .children = !arguments_has(arguments, "no-children"),
        .wait = arguments_has(arguments, "wait"),
        .plain_plans = arguments_has(arguments, "plain-plan"),
        .allows_agent = arguments_has(arguments, "agent"),
        .reattach = arguments_has(arguments, "reattach"),
    };
    struct profile *profile = &settings->profile;
    profile_init(profile);
    if (!rule_options_read_filter(&settings->filter, arguments, profile->selection.arena, error) ||
        !rule_options_read(profile, arguments, probes, probe_count, &settings->filter, error))
        return false;
    settings->tuning = (struct tuning){.interval_ns = NS_PER_S, .max_overhead = default_overhead};
    tuning_merge(&settings->tuning, &profile->tuning);
    return read_time(arguments, "duration", false, &settings->duration_ns, error) &&
           read_output(settings, arguments, error) && read_auto(settings, arguments, error) &&
           read_watchdog(settings, arguments, error) &&
           (!arguments_has(arguments, "debuginfod") || downloads_allow(error));
}

void settings_finish(struct settings *settings)
{
    profile_finish(&settings->profile);
}
