#include "cli/live/state.h"

#include "cli/common/message.h"

#include <string.h>

static void append_count(char *text, size_t size, size_t count, const char *thing)
{
    size_t used = strlen(text);
    if (count > 0)
        snprintf(text + used, size - used, "%s%zu %s%s", used ? ", " : "", count, thing,
                 count == 1 ? "" : "s");
}

static void announce(struct live *live, const struct snapshot *snapshot)
{
    if (live->metrics)
        notify(&live->notifier, TUI_INFO, "metrics are at %s", metrics_server_url(live->metrics));
    if (live->settings->display == DISPLAY_DASHBOARD) {
        if (live->notifier.tui && profile_is_empty(&live->attached))
            tui_open_function_picker(live->notifier.tui);
        return;
    }
    char counts[128] = "";
    append_count(counts, sizeof counts, snapshot->functions.count, "function");
    append_count(counts, sizeof counts, snapshot->spans.count, "span");
    append_count(counts, sizeof counts, snapshot->events.count, "event");
    message_print("attached to %s (pid %d): %s", message_name(snapshot->target.name).text,
                  snapshot->target.pid, *counts ? counts : "nothing matches yet");
}

static void handle_exit(struct live *live, const struct snapshot *snapshot)
{
    bool waits = live->settings->reattach;
    live->target_gone = true;
    if (waits || !live->launch || live->notifier.tui)
        notify(&live->notifier, TUI_WARNING, "%s (pid %d) has exited%s",
               message_name(snapshot->target.name).text, snapshot->target.pid,
               waits ? "; waiting for its successor" : "");
    live->ending |= !waits && !live->notifier.tui;
}

static void handle_change(struct live *live, const struct snapshot *snapshot)
{
    if (live->adopting && !snapshot->target.exited) {
        live->adopting = live->target_gone = false;
        watchdog_start_afresh(live->watchdog);
        notify_lasting(&live->notifier, TUI_INFO, "reattached to %s (pid %d)",
                       message_name(snapshot->target.name).text, live->survey_pid);
    }
    if (live->launch)
        holding_release_first(live);
}

static void handle_snapshot(struct live *live, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    bool is_first = !live->latest;
    bool ends_interval = report->kind == REPORT_TICK || report->kind == REPORT_EXITED;
    snapshot_release(live->latest);
    live->latest = snapshot_retain(snapshot);
    if (live->notifier.tui)
        tui_set_snapshot(live->notifier.tui, snapshot, ends_interval);
    if (live->metrics)
        metrics_server_publish(live->metrics, snapshot);
    if (is_first)
        announce(live, snapshot);
    watchdog_inspect(live->watchdog, snapshot, ends_interval);

    if (report->kind == REPORT_TICK)
        outputs_tick(live, snapshot);
    else if (report->kind == REPORT_REQUESTED && report->tag != FOR_A_LOOK)
        saver_add(&live->saver, report->tag, snapshot);
    else if (report->kind == REPORT_CHANGED)
        handle_change(live, snapshot);
    else if (report->kind == REPORT_EXITED)
        handle_exit(live, snapshot);
}

void reports_handle(struct live *live)
{
    /* A bounded number, so that keys and signals get their turn whatever the interval. */
    struct report report;
    for (int left = 16; left > 0 && session_next_report(live->session, &report); left--) {
        if (report.kind == REPORT_CAUGHT_UP) {
            holding_caught_up(live, report.tag);
        } else if (report.kind == REPORT_NOTICE) {
            notify(&live->notifier, TUI_INFO, "%s", report.text);
        } else if (report.kind == REPORT_FAILURE) {
            live->adopting = false;
            notify(&live->notifier, TUI_ERROR, "%s", report.text);
        } else {
            handle_snapshot(live, &report);
        }
        report_finish(&report);
    }
}

int64_t reports_tend_successors(struct live *live)
{
    if (live->successors.lineages.count == 0)
        return INT64_MAX;
    pid_t successor = successors_look(&live->successors, &live->notifier);
    if (successor) {
        live->adopting = true;
        live->survey_pid = successor;
        session_adopt(live->session, successor);
    }
    return live->successors.next_look_ns;
}
