#include "cli/live/state.h"

#include "base/file.h"
#include "cli/output/auto_save.h"
#include "cli/rules/present.h"
#include "cli/rules/preset.h"

bool dashboard_open(struct live *live, struct error *error)
{
    if (live->notifier.tui)
        return true;
    struct tui *tui = tui_create(&live->settings->looks, error);
    if (!tui)
        return false;
    live->notifier.tui = tui;
    tui_set_logging(tui, live->logging);
    if (live->baseline)
        tui_set_comparison(tui, live->baseline, live->settings->baseline);
    return true;
}

void dashboard_close(struct live *live)
{
    if (live->notifier.tui)
        tui_destroy(live->notifier.tui);
    notifier_leave_dashboard(&live->notifier);
}

static void add_profile(struct live *live, const struct profile *addition)
{
    struct profile *profile = &live->settings->profile;
    struct tuning asked = profile->tuning;
    profile_merge(profile, addition, NULL);
    profile->tuning = asked;
    session_add(live->session, &addition->selection);
}

static void add_probes(struct live *live, const struct tui_command *command)
{
    struct profile addition;
    profile_init(&addition);
    struct selection *selection = &addition.selection;
    vec_each(probe, &command->probes)
        vec_push(&selection->probes,
                 (struct probe_rule){.probe = arena_strdup(selection->arena, *probe)});
    add_profile(live, &addition);
    profile_finish(&addition);
}

static void add_preset(struct live *live, const char *name)
{
    struct preset preset;
    struct error error = {0};
    if (preset_load(&preset, name, &error)) {
        struct profile addition;
        profile_init(&addition);
        profile_merge(&addition, &preset.profile, &live->settings->filter);
        add_profile(live, &addition);
        profile_finish(&addition);
    } else {
        notify(&live->notifier, TUI_ERROR, "%s", error.message);
    }
    preset_finish(&preset);
}

static void save_preset(struct live *live)
{
    struct profile present;
    profile_init_present(&present, &live->settings->profile, live->latest);
    struct error error = {0};
    char *stem = auto_save_stem(NULL, NULL, live->latest);
    char *path = file_save_new(stem, ".ini", preset_write, &present, &error);
    if (path)
        notify_lasting(&live->notifier, TUI_INFO, "saved the preset %s", path);
    else
        notify(&live->notifier, TUI_ERROR, "%s", error.message);
    free(path);
    free(stem);
    profile_finish(&present);
}

static void save_snapshot(struct live *live, const struct snapshot *shown)
{
    if (shown)
        saver_add(&live->saver, TO_NEW_FILE, shown);
    else
        session_request_snapshot(live->session, TO_NEW_FILE);
}

static void toggle_log(struct live *live)
{
    if (!live->log) {
        notify(&live->notifier, TUI_WARNING, "there is no call log; start with --log FILE");
        return;
    }
    live->logging = !live->logging;
    session_set_logging(live->session, live->logging);
    tui_set_logging(live->notifier.tui, live->logging);
    notify(&live->notifier, TUI_INFO, "logging to %s is %s", live->settings->log,
           live->logging ? "on" : "off");
}

static void handle_session_command(struct live *live, const struct tui_command *command)
{
    switch (command->kind) {
    case TUI_SAVE:
        save_snapshot(live, command->snapshot);
        break;
    case TUI_SAVE_PRESET:
        save_preset(live);
        break;
    case TUI_RESET:
        session_reset_recent(live->session);
        session_request_snapshot(live->session, FOR_A_LOOK);
        break;
    case TUI_TOGGLE_LOG:
        toggle_log(live);
        break;
    case TUI_WANT_CATALOG:
        pickers_list_functions(live);
        break;
    case TUI_ADD_PROBES:
        add_probes(live, command);
        break;
    case TUI_ADD_PRESET:
        add_preset(live, command->preset);
        break;
    case TUI_ADD_CALLEES:
        session_add_callees(live->session, command->row_id);
        break;
    case TUI_REMOVE:
        session_remove(live->session, command->row_id);
        break;
    default:
        break;
    }
}

static void choose_process(struct live *live, pid_t pid)
{
    if (live->pids.count > 0)
        return;
    vec_push(&live->pids, pid);
    attaching_start(live, 0);
}

/* The terminal is raw, so Ctrl-Z comes as a key and not as SIGTSTP. */
static void suspend(struct live *live)
{
    if (live->session)
        session_prepare_to_suspend(live->session);
    terminal_suspend(live->notifier.tui);
}

void dashboard_handle_keys(struct live *live)
{
    struct tui_command command;
    while (live->notifier.tui && tui_next_command(live->notifier.tui, &command)) {
        if (command.kind == TUI_QUIT)
            live->ending = true;
        else if (command.kind == TUI_SUSPEND)
            suspend(live);
        else if (command.kind == TUI_WANT_PROCESSES)
            pickers_list_processes(live);
        else if (command.kind == TUI_CHOOSE_PROCESS)
            choose_process(live, command.pid);
        else if (live->latest)
            handle_session_command(live, &command);
        else
            notify(&live->notifier, TUI_WARNING, "not attached yet");
    }
}
