/*
 * The dashboard: snapshots in, commands out. It draws on the terminal and knows no collector.
 * The caller polls tui_fd and handles signals.
 */
#pragma once

#include "snapshot/catalog.h"
#include "snapshot/snapshot.h"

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
    TUI_CHOOSE_PROCESS, /* `pid` */
    TUI_WANT_PROCESSES, /* answer with tui_set_processes */
    TUI_WANT_CATALOG,   /* answer with tui_set_catalog */
    TUI_ADD_PROBES,     /* `probes` */
    TUI_ADD_PRESET,     /* `preset` */
    TUI_ADD_CALLEES,    /* `row_id` */
    TUI_REMOVE,         /* `row_id` */
};

/* What it points to is valid until the next call of a tui function. */
struct tui_command {
    enum tui_command_kind kind;
    const struct snapshot *snapshot;
    int pid;
    uint32_t row_id;
    LIST(const char *) probes;
    const char *preset;
};

struct tui_preset_offer {
    const char *name, *description;
};

enum tui_tone {
    TUI_INFO,
    TUI_WARNING,
    TUI_ERROR,
};

struct tui;

/* Checks a theme without touching the terminal, so that a bad one is reported before attaching. */
bool tui_check_options(const struct tui_options *options, struct error *error);
/* Takes over the terminal, and sees to it that a crash restores it. */
struct tui *tui_create(const struct tui_options *options, struct error *error);
void tui_destroy(struct tui *tui);

int tui_fd(const struct tui *tui);
/* Handles waiting input until it yields a command. False once there is none left. */
bool tui_next_command(struct tui *tui, struct tui_command *command);
/* Draws, if anything has changed. Call it before each poll. */
void tui_draw(struct tui *tui);
void tui_resize(struct tui *tui);
/* Give the terminal back before stopping, and take it again after SIGCONT. */
void tui_suspend(struct tui *tui);
void tui_resume(struct tui *tui);

/* These retain what they are given. `ends_interval` is false for a snapshot between two ticks. */
void tui_set_snapshot(struct tui *tui, const struct snapshot *snapshot, bool ends_interval);
/* A snapshot to compare with: its histograms are laid over those of matching functions. */
void tui_set_comparison(struct tui *tui, const struct snapshot *old, const char *file_name);
void tui_set_processes(struct tui *tui, const struct process_list *processes);
/* May come twice: unranked at once, and ranked after sampling. */
void tui_set_catalog(struct tui *tui, const struct catalog *catalog,
                     const struct tui_preset_offer *offers, size_t offer_count);

/* Each opens its picker, which then asks for what it lists. */
void tui_open_process_picker(struct tui *tui);
void tui_open_function_picker(struct tui *tui);

void tui_set_logging(struct tui *tui, bool on);
void tui_message(struct tui *tui, enum tui_tone tone, const char *format, ...) PRINTF_LIKE(3);
