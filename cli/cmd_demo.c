#include "cli/command.h"
#include "cli/demo_program.h"
#include "cli/live/live.h"

#define PROGRAM_COMMAND "demo-program"

/* The demo's own options come first, so that the user's override them. */
static bool combine(struct arguments *all, const struct arguments *given, struct error *error)
{
    if (!arguments_parse(all, demo_command.options, (char *const *)demo_program_arguments, error))
        return false;
    vec_each(use, &given->options)
        vec_push(&all->options, *use);
    vec_each(word, &given->words)
        vec_push(&all->words, *word);
    return true;
}

static int run_demo(const struct arguments *given, struct error *error)
{
    struct launch_options program = {
        .file = "/proc/self/exe",
        .argv = (const char *const[]){"perfdash", PROGRAM_COMMAND, NULL},
        .dies_with_us = true,
    };
    struct arguments all;
    struct settings settings = {0};
    int status = 0;
    if (combine(&all, given, error) &&
        settings_init(&settings, &all, all.words.items, all.words.count, -1, error))
        status = live_run(&settings, &program, error);
    settings_finish(&settings);
    arguments_finish(&all);
    return status;
}

static int run_program(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    (void)error;
    return demo_program_main();
}

const struct command demo_command = {
    .name = "demo",
    .summary = "try it on a built-in example program",
    .usage = "[options]",
    .details = "Starts the back end of a small shop, which makes its own load, and probes it.\n",
    .examples = "sudo perfdash demo\n"
                "sudo perfdash demo -b -d 5s -o shop.json\n",
    .options = {LIVE_OPTIONS},
    .run = run_demo,
};

const struct command demo_program_command = {
    .name = PROGRAM_COMMAND,
    .usage = "",
    .run = run_program,
};
