#include "cli/live/outputs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/stream.h"
#include "cli/output/auto_save.h"
#include "snapshot/formats/json.h"

#include <errno.h>
#include <string.h>

#define LOG_PATIENCE_NS NS_PER_S

static bool check_evidence_folder(const char *folder, struct error *error)
{
    char *path = xprintf("%s/perfdash-evidence.json", folder);
    bool writable = file_check_writable(path, error);
    free(path);
    return writable || error_system(error, error->code, "cannot save evidence in %s", folder);
}

bool outputs_open(struct outputs *outputs, struct error *error)
{
    const struct settings *settings = outputs->settings;
    outputs->printer =
        (struct printer){settings, outputs->notifier, outputs->jobs, .ending = outputs->ending};
    outputs->saver = (struct saver){outputs->jobs, outputs->notifier, .output = settings->output};
    const char *evidence = settings->watchdog.evidence_folder;
    if ((settings->output && !file_check_writable(settings->output, error)) ||
        (evidence && !check_evidence_folder(evidence, error)))
        return false;
    if (settings->baseline) {
        outputs->baseline = snapshot_load(settings->baseline, error);
        if (!outputs->baseline)
            return false;
        if (settings->display != DISPLAY_DASHBOARD)
            notify(outputs->notifier, TUI_WARNING,
                   "--baseline shows only in the dashboard; use -o and 'perfdash diff' here");
    }
    if (settings->listen) {
        outputs->metrics = metrics_server_create(settings->listen, settings->listen_fields, error);
        if (!outputs->metrics)
            return false;
    }
    outputs->log = settings->log ? call_log_create(settings->log, error) : NULL;
    outputs->is_logging = outputs->log != NULL;
    return outputs->log || !settings->log;
}

static void count_lost_rows(struct outputs *outputs, struct session *session)
{
    int64_t lost = call_log_take_lost(outputs->log);
    if (lost > 0)
        session_count_lost_log_rows(session, lost);
}

/* The measuring goes on, but the run counts as failed: the log is not what was asked for. */
static void check_log(struct outputs *outputs)
{
    struct error error = {0};
    if (!call_log_take_failure(outputs->log, &error))
        return;
    if (error.code == EPIPE && strcmp(outputs->settings->log, "-") == 0) {
        outputs->ending->has_begun = true;
        return;
    }
    if (!outputs->ending->has_begun)
        notify(outputs->notifier, TUI_ERROR, "%s", error.message);
    if (outputs->ending->error->kind == ERROR_NONE)
        error_fail(outputs->ending->error, "the call log is incomplete: %s", error.message);
}

void outputs_tick(struct outputs *outputs, struct session *session, const struct snapshot *snapshot)
{
    printer_print_interval(&outputs->printer, snapshot);
    if (outputs->log) {
        count_lost_rows(outputs, session);
        check_log(outputs);
    }
}

void outputs_flush_log(struct outputs *outputs)
{
    int64_t due_ns = INT64_MAX;
    while (!call_log_flush(outputs->log, ENDING_STEP_MS)) {
        ending_wait(outputs->ending, 0);
        int64_t now_ns = clock_monotonic_ns();
        if (streams_are_hurried())
            due_ns = MIN(due_ns, now_ns + LOG_PATIENCE_NS);
        if (now_ns >= due_ns) {
            call_log_give_up(outputs->log);
            return;
        }
    }
}

/* If the user quits right after asking for a snapshot, that arrives once the loop has ended. */
static void add_late_answers(struct outputs *outputs, struct session *session)
{
    for (struct report report; session_next_report(session, &report); report_finish(&report))
        if (report.kind == REPORT_REQUESTED && report.tag == TO_NEW_FILE)
            saver_add(&outputs->saver, TO_NEW_FILE, report.snapshot);
}

struct final_save {
    const char *path;
    const struct snapshot *snapshot;
    struct error error;
    bool saved, done;
};

static void write_final(void *data)
{
    struct final_save *save = data;
    save->saved = file_save(save->path, snapshot_write_json, save->snapshot, &save->error);
}

static void final_written(void *data, void *owner)
{
    (void)owner;
    ((struct final_save *)data)->done = true;
}

void outputs_save_final(struct outputs *outputs, struct session *session,
                        const struct snapshot *snapshot)
{
    add_late_answers(outputs, session);
    while (outputs->saver.busy)
        ending_wait(outputs->ending, ENDING_STEP_MS);
    struct final_save save = {.path = outputs->settings->output, .snapshot = snapshot};
    if (!save.path)
        return;
    jobs_start(outputs->jobs, write_final, final_written, &save, NULL);
    while (!save.done)
        ending_wait(outputs->ending, ENDING_STEP_MS);
    if (save.saved) {
        if (outputs->settings->display == DISPLAY_DASHBOARD)
            notify(outputs->notifier, TUI_INFO, "saved %s", save.path);
        return;
    }
    const char *cause = save.error.message;
    char *path = auto_save_anywhere(NULL, snapshot);
    if (path)
        error_fail(outputs->ending->error, "%s\nThe snapshot is in %s instead.", cause, path);
    else
        error_fail(outputs->ending->error, "%s\nNo temporary folder could take it either.", cause);
    free(path);
}

void outputs_close(struct outputs *outputs)
{
    if (outputs->log) {
        check_log(outputs);
        call_log_destroy(outputs->log);
    }
    if (outputs->metrics)
        metrics_server_destroy(outputs->metrics);
    snapshot_release(outputs->baseline);
    printer_finish(&outputs->printer);
}
