#include "cli/commands/command.h"
#include "cli/live/live.h"

#define DEFAULT_OVERHEAD 0.10

static bool find_target(const struct arguments *arguments, const struct settings *settings,
                        struct pids *pids, struct error *error)
{
    if (arguments->words.count > 0)
        return target_resolve(arguments->words.items[0], pids, error);
    return settings->display == DISPLAY_DASHBOARD ||
           error_usage(error, "attach needs a TARGET here: a pid, or the name of a process");
}

static int run_attach(const struct arguments *arguments, struct error *error)
{
    size_t probe_count = arguments->words.count > 0 ? arguments->words.count - 1 : 0;
    const char *const *probes = probe_count > 0 ? arguments->words.items + 1 : NULL;
    struct settings settings;
    struct pids pids = {0};
    int status = 0;
    if (settings_init(&settings, arguments, probes, probe_count, DEFAULT_OVERHEAD, error) &&
        find_target(arguments, &settings, &pids, error))
        status = live_attach(&settings, &pids, error);
    vec_finish(&pids);
    settings_finish(&settings);
    return status;
}

const struct command attach_command = {
    .name = "attach",
    .summary = "watch functions of a running process",
    .usage = "[TARGET [PROBE...]] [options]",
    .details = "TARGET is a pid, pids with commas, or a process name. PROBE is [MODULE:]GLOB,\n"
               "MODULE:0xADDRESS, FILE:LINE, usdt:PROVIDER:NAME or, for .NET,\n"
               "event:PROVIDER:NAME and counter:SOURCE:NAME. Leave either out to pick one.\n",
    .examples = "sudo perfdash attach 4182\n"
                "sudo perfdash attach redis-server '*Command' --stuck 2s\n"
                "sudo perfdash attach 4182 'libssl:SSL_*' -b -d 30s -o ssl.json\n",
    .options = {LIVE_OPTIONS},
    .most_used = live_most_used,
    .run = run_attach,
};
