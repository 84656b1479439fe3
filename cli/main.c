#include "cli/commands/command.h"
#include "cli/common/message.h"
#include "cli/common/suggest.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

/* In the order of the help text. */
static const struct command *const commands[] = {
    /* Live */
    &attach_command,
    &run_command,
    &demo_command,
    &demo_program_command,
    /* Looking around */
    &list_command,
    &doctor_command,
    /* Files */
    &view_command,
    &report_command,
    &diff_command,
    &merge_command,
    NULL,
};

static void print_overview(FILE *stream)
{
    fputs("perfdash shows how often the functions of a running program are called, how long\n"
          "they take, and which calls are slow or stuck.\n\n"
          "Usage: perfdash COMMAND [ARGUMENT...]\n\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        if ((*command)->summary)
            fprintf(stream, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  sudo perfdash demo\n"
          "  sudo perfdash attach 4182\n"
          "  sudo perfdash attach redis-server '*Command'\n\n"
          "'perfdash COMMAND --help' tells more; 'perfdash --version' gives the version.\n",
          stream);
}

static void print_help(const struct command *command)
{
    printf("Usage: perfdash %s %s\n", command->name, command->usage);
    if (command->details)
        printf("\n%s", command->details);
    options_print_help(stdout, command->options, command->most_used);
    if (!command->examples)
        return;
    printf("\nExamples:\n");
    for (const char *line = command->examples; *line;) {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}

static const struct command *find_command(const char *name, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        if ((*command)->summary)
            suggestion_consider(&nearest, (*command)->name);
    }
    if (name[0] == '-')
        error_usage(error, "expected a command before %s; 'perfdash --help' lists them", name);
    else if (nearest.best)
        error_usage(error, "unknown command '%s'; did you mean '%s'?", name, nearest.best);
    else
        error_usage(error, "unknown command '%s'; to probe a process, use 'perfdash attach %s'",
                    name, name);
    return NULL;
}

static int start_command(char **argv, bool wants_help, struct error *error)
{
    const struct command *command = find_command(argv[0], error);
    if (!command)
        return error->kind;
    int status = 0;
    struct arguments arguments;
    if (arguments_parse(&arguments, command->options, argv + 1, error)) {
        if (wants_help || arguments.wants_help)
            print_help(command);
        else
            status = command->run(&arguments, error);
    }
    arguments_finish(&arguments);
    return status;
}

static int dispatch(char **argv, struct error *error)
{
    if (!argv[0]) {
        print_overview(stderr);
        return ERROR_USAGE;
    }
    if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-V") == 0) {
        puts("perfdash " PERFDASH_VERSION);
        return 0;
    }
    if (strcmp(argv[0], "--help") != 0 && strcmp(argv[0], "-h") != 0 &&
        strcmp(argv[0], "help") != 0)
        return start_command(argv, false, error);
    if (argv[1])
        return start_command(argv + 1, true, error);
    print_overview(stdout);
    return 0;
}

/* Started with stdout closed, we would print into the first file that we open. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(ERROR_FAILED);
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    /* Only the character set: numbers in files must not get decimal commas. */
    setlocale(LC_CTYPE, "");
    /* Left alone, glibc raises this once libbpf has freed the kernel's types. Blocks of megabytes
     * then come from a thread's heap, which does not shrink again. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);

    struct error error = {0};
    int status = dispatch(argv + (argc > 0), &error);
    if (fflush(stdout) != 0 && errno != EPIPE && error.kind == ERROR_NONE)
        error_system(&error, errno, "cannot write to standard output");
    if (error.kind == ERROR_NONE)
        return status;
    message_print("%s", error.message);
    return error.kind;
}
