/* What passes between the dashboard and its caller: options, commands and messages. */
#pragma once

#include "snapshot/catalog.h"
#include "snapshot/row_edits.h"

struct tui_options {
    const char *theme; /* a name or a file; NULL for the default */
    bool ascii, mouse;
    int64_t interval_ns;   /* 0 for a saved file, where nothing can be probed */
    const char *file_name; /* of a saved file, or NULL */
    bool has_log;
};

enum tui_command_kind {
    TUI_QUIT,
    TUI_SUSPEND,
    TUI_SAVE,        /* `snapshot` if its figures stand still; else NULL, for a fresh one */
    TUI_SAVE_PRESET, /* the present selection */
    TUI_RESET,       /* answer with a fresh snapshot, which becomes the baseline */
    TUI_TOGGLE_LOG,
    TUI_ALLOW_AGENT,     /* the answer to tui_ask_for_agent is yes */
    TUI_CHOOSE_PROCESS,  /* `pid` */
    TUI_WANT_PROCESSES,  /* answer with tui_set_processes */
    TUI_WANT_CATALOG,    /* answer with tui_set_catalog */
    TUI_ADD_PROBES,      /* `probes` */
    TUI_ADD_PRESET,      /* `preset` */
    TUI_ADD_CALLEES,     /* `row_id` */
    TUI_REMOVE,          /* `row_id` */
    TUI_WANT_PARAMETERS, /* `row_id` and `path`; answer with tui_set_parameters */
    TUI_EDIT_ROW,        /* `edit`; answer with the parameters for a `path` of "" */
};

/* What it points to is valid until the next call of a tui function. */
struct tui_command {
    enum tui_command_kind kind;
    const struct snapshot *snapshot;
    int pid;
    uint32_t row_id;
    LIST(const char *) probes;
    const char *preset;
    const char *path;
    struct row_edit edit;
};

struct tui_preset_offer {
    const char *name, *description;
};

enum tui_tone {
    TUI_INFO,
    TUI_WARNING,
    TUI_ERROR,
};
