#include "cli/commands/command.h"
#include "cli/commands/demo_program.h"
#include "cli/live/live.h"
#include "cli/process/census.h"
#include "cli/process/children.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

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

static bool has_named_itself(pid_t pid)
{
    struct arena *arena = arena_create();
    struct process_facts process;
    bool named =
        process_describe(&process, pid, arena) && strcmp(process.name, DEMO_PROGRAM_NAME) == 0;
    arena_release(arena);
    return named;
}

/* In a session of its own, so that Ctrl-C and Ctrl-Z reach only perfdash. */
static pid_t start_program(struct error *error)
{
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/proc/self/exe", "perfdash", PROGRAM_COMMAND, NULL);
        _exit(127);
    }
    if (pid < 0) {
        error_system(error, errno, "cannot start the demo's program");
        return 0;
    }
    for (int status = 0; !has_named_itself(pid); child_pause()) {
        if (waitpid(pid, &status, WNOHANG) != 0) {
            error_fail(error, "the demo's program %s", child_describe_end(status).text);
            return 0;
        }
    }
    return pid;
}

static int attach_to_program(struct settings *settings, struct error *error)
{
    pid_t pid = start_program(error);
    if (!pid)
        return error->kind;
    int status = live_attach(settings, &(struct pids){.items = &pid, .count = 1}, error);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return status;
}

static int run_demo(const struct arguments *given, struct error *error)
{
    struct arguments all;
    struct settings settings = {0};
    int status = 0;
    if (combine(&all, given, error) &&
        settings_init(&settings, &all, all.words.items, all.words.count, -1, error))
        status = attach_to_program(&settings, error);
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
    .most_used = live_most_used,
    .run = run_demo,
};

const struct command demo_program_command = {
    .name = PROGRAM_COMMAND,
    .usage = "",
    .run = run_program,
};
