#include "cli/live/keyboard.h"

#include "base/file.h"
#include "cli/live/drill.h"
#include "cli/output/auto_save.h"
#include "cli/rules/present.h"
#include "cli/rules/preset.h"

static void add_profile(struct keyboard *keyboard, const struct profile *addition)
{
    struct profile *profile = &keyboard->settings->profile;
    struct tuning asked = profile->tuning;
    profile_merge(profile, addition, NULL);
    profile->tuning = asked;
    session_add(keyboard->attachment->session, &addition->selection);
}

static void add_probes(struct keyboard *keyboard, const struct tui_command *command)
{
    struct profile addition;
    profile_init(&addition);
    struct selection *selection = &addition.selection;
    vec_each(probe, &command->probes)
        vec_push(&selection->probes,
                 (struct probe_rule){.probe = arena_strdup(selection->arena, *probe)});
    add_profile(keyboard, &addition);
    profile_finish(&addition);
}

static void add_preset(struct keyboard *keyboard, const char *name)
{
    struct preset preset;
    struct error error = {0};
    if (preset_load(&preset, name, &error)) {
        struct profile addition;
        profile_init(&addition);
        profile_merge(&addition, &preset.profile, &keyboard->settings->filter);
        add_profile(keyboard, &addition);
        profile_finish(&addition);
    } else {
        notify(keyboard->notifier, TUI_ERROR, "%s", error.message);
    }
    preset_finish(&preset);
}

static void save_preset(struct keyboard *keyboard)
{
    struct profile present;
    struct edited_rows edited = session_edited_rows(keyboard->attachment->session);
    profile_init_present(&present, &keyboard->settings->profile, keyboard->attachment->latest,
                         &edited);
    vec_finish(&edited);
    struct error error = {0};
    char *stem = auto_save_stem(NULL, NULL, keyboard->attachment->latest);
    char *path = file_save_new(stem, ".ini", preset_write, &present, &error);
    if (path)
        notify_lasting(keyboard->notifier, TUI_INFO, "saved the preset %s", path);
    else
        notify(keyboard->notifier, TUI_ERROR, "%s", error.message);
    free(path);
    free(stem);
    profile_finish(&present);
}

static void save_snapshot(struct keyboard *keyboard, const struct snapshot *shown)
{
    if (shown)
        saver_add(&keyboard->outputs->saver, TO_NEW_FILE, shown);
    else
        session_request_snapshot(keyboard->attachment->session, TO_NEW_FILE);
}

static void toggle_log(struct keyboard *keyboard)
{
    if (!keyboard->outputs->log) {
        notify(keyboard->notifier, TUI_WARNING, "there is no call log; start with --log FILE");
        return;
    }
    keyboard->outputs->is_logging = !keyboard->outputs->is_logging;
    session_set_logging(keyboard->attachment->session, keyboard->outputs->is_logging);
    tui_set_logging(keyboard->notifier->tui, keyboard->outputs->is_logging);
    notify(keyboard->notifier, TUI_INFO, "logging to %s is %s", keyboard->settings->log,
           keyboard->outputs->is_logging ? "on" : "off");
}

static void handle_session_command(struct keyboard *keyboard, const struct tui_command *command)
{
    switch (command->kind) {
    case TUI_SAVE:
        save_snapshot(keyboard, command->snapshot);
        break;
    case TUI_SAVE_PRESET:
        save_preset(keyboard);
        break;
    case TUI_RESET:
        session_reset_recent(keyboard->attachment->session);
        session_request_snapshot(keyboard->attachment->session, FOR_A_LOOK);
        break;
    case TUI_ALLOW_AGENT:
        session_allow_agent(keyboard->attachment->session);
        break;
    case TUI_TOGGLE_LOG:
        toggle_log(keyboard);
        break;
    case TUI_WANT_CATALOG:
        pickers_list_functions(keyboard->pickers, keyboard->settings->children);
        break;
    case TUI_ADD_PROBES:
        add_probes(keyboard, command);
        break;
    case TUI_ADD_PRESET:
        add_preset(keyboard, command->preset);
        break;
    case TUI_ADD_CALLEES:
        drill_start(keyboard->pickers, command->row_id, keyboard->settings->children);
        break;
    case TUI_WANT_PARAMETERS:
        session_list_parameters(keyboard->attachment->session, command->row_id, command->path);
        break;
    case TUI_EDIT_ROW:
        session_edit(keyboard->attachment->session, &command->edit);
        break;
    case TUI_REMOVE:
        session_remove(keyboard->attachment->session, command->row_id);
        break;
    default:
        break;
    }
}

static void choose_process(struct keyboard *keyboard, pid_t pid)
{
    if (keyboard->attacher->pids.count > 0)
        return;
    vec_push(&keyboard->attacher->pids, pid);
    attacher_start(keyboard->attacher, 0);
}

/* The terminal is raw, so Ctrl-Z comes as a key and not as SIGTSTP. */
static void suspend(struct keyboard *keyboard)
{
    if (keyboard->attachment->session)
        session_prepare_to_suspend(keyboard->attachment->session);
    terminal_suspend(keyboard->notifier->tui);
}

void keyboard_handle(struct keyboard *keyboard)
{
    struct tui_command command;
    while (keyboard->notifier->tui && tui_next_command(keyboard->notifier->tui, &command)) {
        if (command.kind == TUI_QUIT)
            keyboard->ending->has_begun = true;
        else if (command.kind == TUI_SUSPEND)
            suspend(keyboard);
        else if (command.kind == TUI_WANT_PROCESSES)
            pickers_list_processes(keyboard->pickers);
        else if (command.kind == TUI_CHOOSE_PROCESS)
            choose_process(keyboard, command.pid);
        else if (keyboard->attachment->latest)
            handle_session_command(keyboard, &command);
        else
            notify(keyboard->notifier, TUI_WARNING, "not attached yet");
    }
}
