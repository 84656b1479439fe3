#include "cli/commands/command.h"
#include "cli/live/live.h"

static const struct option_spec run_options[] = {
    {"keep-root", 0, NULL, "under sudo, run the command as root"},
    {"keep-running", 0, NULL, "leave the command running when perfdash ends"},
    {0},
};

static int run_run(const struct arguments *arguments, struct error *error)
{
    size_t probe_count = arguments->words_before_dashes;
    if (probe_count == arguments->words.count)
        return error_usage(error, "run needs -- and a command: perfdash run [PROBE...] -- COMMAND");
    VEC(const char *) argv = {0};
    for (size_t i = probe_count; i < arguments->words.count; i++)
        vec_push(&argv, arguments->words.items[i]);
    vec_push(&argv, NULL);
    struct launch_options command = {
        .argv = argv.items,
        .keep_root = arguments_has(arguments, "keep-root"),
        .keep_running = arguments_has(arguments, "keep-running"),
    };
    struct settings settings;
    int status = 0;
    if (settings_init(&settings, arguments, arguments->words.items, probe_count, -1, error))
        status = live_run(&settings, &command, error);
    settings_finish(&settings);
    vec_finish(&argv);
    return status;
}

const struct command run_command = {
    .name = "run",
    .summary = "start a command with probes in place before its main",
    .usage = "[PROBE...] [options] -- COMMAND [ARGUMENT...]",
    .details = "Under sudo the command runs as the calling user. Its exit status is passed on.\n"
               "If perfdash ends first (q, --duration), the command gets SIGTERM.\n",
    .examples = "sudo perfdash run 'parse_*' -- ./compiler big.c\n"
                "sudo perfdash run --preset malloc -b -o new.json -- ./benchmark\n",
    .options = {run_options, LIVE_OPTIONS},
    .most_used = live_most_used,
    .run = run_run,
};
