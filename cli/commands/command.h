/* A command is one file that fills in a `struct command`, declared here and listed in main.c. */
#pragma once

#include "cli/common/options.h"

struct command {
    const char *name;
    const char *summary;  /* one short line; NULL hides the command */
    const char *usage;    /* what follows "perfdash NAME " */
    const char *details;  /* lines for --help, each ending in a newline; or NULL */
    const char *examples; /* whole command lines, each ending in a newline */
    const struct option_spec *options[OPTIONS_MAX_TABLES + 1];
    const char *const *most_used; /* the options that --help lists first, then NULL; or NULL */
    /* Returns the exit status. If it fills in `error`, main prints that and exits with its kind. */
    int (*run)(const struct arguments *arguments, struct error *error);
};

extern const struct command attach_command;
extern const struct command demo_command;
extern const struct command demo_program_command;
extern const struct command run_command;
extern const struct command doctor_command;
extern const struct command list_command;
extern const struct command view_command;
extern const struct command report_command;
extern const struct command diff_command;
extern const struct command merge_command;
