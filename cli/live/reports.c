#include "cli/live/reports.h"

#include "cli/common/message.h"

#include <string.h>

static void append_count(char *text, size_t size, size_t count, const char *thing)
{
    size_t used = strlen(text);
    if (count > 0)
        snprintf(text + used, size - used, "%s%zu %s%s", used ? ", " : "", count, thing,
                 count == 1 ? "" : "s");
}

static void announce(struct reports *reports, const struct snapshot *snapshot)
{
    if (reports->outputs->metrics)
        notify(reports->notifier, TUI_INFO, "metrics are at %s",
               metrics_server_url(reports->outputs->metrics));
    if (reports->settings->display == DISPLAY_DASHBOARD) {
        if (reports->notifier->tui && profile_is_empty(reports->first_profile))
            tui_open_function_picker(reports->notifier->tui);
        return;
    }
    char counts[128] = "";
    append_count(counts, sizeof counts, snapshot->functions.count, "function");
    append_count(counts, sizeof counts, snapshot->spans.count, "span");
    append_count(counts, sizeof counts, snapshot->events.count, "event");
    bool awaits_counters = false;
    vec_each(rule, &reports->first_profile->selection.probes)
        awaits_counters |= probe_is_counter(rule->probe);
    if (awaits_counters)
        snprintf(counts + strlen(counts), sizeof counts - strlen(counts), "%s",
                 *counts ? ", and counters" : "counters, which report once a second");
    message_print("attached to %s (pid %d): %s", message_name(snapshot->target.name).text,
                  snapshot->target.pid, *counts ? counts : "nothing matches yet");
}

static void handle_exit(struct reports *reports, const struct snapshot *snapshot)
{
    bool waits = reports->settings->reattach;
    reports->attachment->has_exited = true;
    if (waits || !reports->holding || reports->notifier->tui)
        notify(reports->notifier, TUI_WARNING, "%s (pid %d) has exited%s",
               message_name(snapshot->target.name).text, snapshot->target.pid,
               waits ? "; waiting for its successor" : "");
    reports->ending->has_begun |= !waits && !reports->notifier->tui;
}

static void handle_change(struct reports *reports, const struct snapshot *snapshot)
{
    if (reports->is_adopting && !snapshot->target.exited) {
        reports->is_adopting = reports->attachment->has_exited = false;
        watchdog_start_afresh(reports->watchdog);
        notify_lasting(reports->notifier, TUI_INFO, "reattached to %s (pid %d)",
                       message_name(snapshot->target.name).text, reports->attachment->main_pid);
    }
    if (reports->holding)
        holding_release_first(reports->holding);
}

static void handle_snapshot(struct reports *reports, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    bool is_first = !reports->attachment->latest;
    bool ends_interval = report->kind == REPORT_TICK || report->kind == REPORT_EXITED;
    snapshot_release(reports->attachment->latest);
    reports->attachment->latest = snapshot_retain(snapshot);
    if (reports->notifier->tui)
        tui_set_snapshot(reports->notifier->tui, snapshot, ends_interval);
    if (reports->outputs->metrics)
        metrics_server_publish(reports->outputs->metrics, snapshot);
    if (is_first)
        announce(reports, snapshot);
    watchdog_inspect(reports->watchdog, snapshot, ends_interval);

    if (report->kind == REPORT_TICK)
        outputs_tick(reports->outputs, reports->attachment->session, snapshot);
    else if (report->kind == REPORT_REQUESTED && report->tag != FOR_A_LOOK)
        saver_add(&reports->outputs->saver, report->tag, snapshot);
    else if (report->kind == REPORT_CHANGED)
        handle_change(reports, snapshot);
    else if (report->kind == REPORT_EXITED)
        handle_exit(reports, snapshot);
}

void reports_handle(struct reports *reports)
{
    /* A bounded number, so that keys and signals get their turn whatever the interval. */
    struct report report;
    for (int left = 16; left > 0 && session_next_report(reports->attachment->session, &report);
         left--) {
        if (report.kind == REPORT_CAUGHT_UP) {
            holding_caught_up(reports->holding, report.tag);
        } else if (report.kind == REPORT_PARAMETERS) {
            if (reports->notifier->tui)
                tui_set_parameters(reports->notifier->tui, report.parameters);
        } else if (report.kind == REPORT_QUESTION) {
            if (reports->notifier->tui)
                tui_ask_for_agent(reports->notifier->tui, report.text);
        } else if (report.kind == REPORT_NOTICE) {
            notify(reports->notifier, TUI_INFO, "%s", report.text);
        } else if (report.kind == REPORT_FAILURE) {
            reports->is_adopting = false;
            notify(reports->notifier, TUI_ERROR, "%s", report.text);
        } else {
            handle_snapshot(reports, &report);
        }
        report_finish(&report);
    }
}

int64_t reports_tend_successors(struct reports *reports)
{
    if (reports->successors.lineages.count == 0)
        return INT64_MAX;
    pid_t successor = successors_look(&reports->successors, reports->notifier);
    if (successor) {
        reports->is_adopting = true;
        reports->attachment->main_pid = successor;
        session_adopt(reports->attachment->session, successor);
    }
    return reports->successors.next_look_ns;
}
