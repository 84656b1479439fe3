#include "cli/live/state.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/stream.h"
#include "cli/live/ending.h"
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

bool outputs_open(struct live *live, struct error *error)
{
    const struct settings *settings = live->settings;
    live->saver = (struct saver){live->jobs, &live->notifier, .output = settings->output};
    const char *evidence = settings->watchdog.evidence_folder;
    if ((settings->output && !file_check_writable(settings->output, error)) ||
        (evidence && !check_evidence_folder(evidence, error)))
        return false;
    if (settings->baseline) {
        live->baseline = snapshot_load(settings->baseline, error);
        if (!live->baseline)
            return false;
        if (settings->display != DISPLAY_DASHBOARD)
            notify(&live->notifier, TUI_WARNING,
                   "--baseline shows only in the dashboard; use -o and 'perfdash diff' here");
    }
    if (settings->listen) {
        live->metrics = metrics_server_create(settings->listen, settings->listen_fields, error);
        if (!live->metrics)
            return false;
    }
    live->log = settings->log ? call_log_create(settings->log, error) : NULL;
    live->logging = live->log != NULL;
    return live->log || !settings->log;
}

static void count_lost_rows(struct live *live)
{
    int64_t lost = call_log_take_lost(live->log);
    if (lost > 0)
        session_count_lost_log_rows(live->session, lost);
}

/* The measuring goes on, but the run counts as failed: the log is not what was asked for. */
static void check_log(struct live *live)
{
    struct error error = {0};
    if (!call_log_take_failure(live->log, &error))
        return;
    if (error.code == EPIPE && strcmp(live->settings->log, "-") == 0) {
        live->ending = true;
        return;
    }
    if (!live->ending)
        notify(&live->notifier, TUI_ERROR, "%s", error.message);
    if (live->error->kind == ERROR_NONE)
        error_fail(live->error, "the call log is incomplete: %s", error.message);
}

void outputs_tick(struct live *live, const struct snapshot *snapshot)
{
    printing_interval(live, snapshot);
    if (live->log) {
        count_lost_rows(live);
        check_log(live);
    }
}

void outputs_flush_log(struct live *live)
{
    int64_t due_ns = INT64_MAX;
    while (!call_log_flush(live->log, ENDING_STEP_MS)) {
        live_wait_at_end(live, 0);
        int64_t now_ns = clock_monotonic_ns();
        if (streams_are_hurried())
            due_ns = MIN(due_ns, now_ns + LOG_PATIENCE_NS);
        if (now_ns >= due_ns) {
            call_log_give_up(live->log);
            return;
        }
    }
}

/* `s` and `q` in one breath: the answer to the request comes after the loop has ended. */
static void add_late_answers(struct live *live)
{
    for (struct report report; session_next_report(live->session, &report); report_finish(&report))
        if (report.kind == REPORT_REQUESTED && report.tag == TO_NEW_FILE)
            saver_add(&live->saver, TO_NEW_FILE, report.snapshot);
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

void outputs_save_final(struct live *live, const struct snapshot *snapshot)
{
    add_late_answers(live);
    while (live->saver.busy)
        live_wait_at_end(live, ENDING_STEP_MS);
    struct final_save save = {.path = live->settings->output, .snapshot = snapshot};
    if (!save.path)
        return;
    jobs_start(live->jobs, write_final, final_written, &save);
    while (!save.done)
        live_wait_at_end(live, ENDING_STEP_MS);
    if (save.saved) {
        if (live->settings->display == DISPLAY_DASHBOARD)
            notify(&live->notifier, TUI_INFO, "saved %s", save.path);
        return;
    }
    const char *cause = save.error.message;
    char *path = auto_save_anywhere(NULL, snapshot);
    if (path)
        error_fail(live->error, "%s\nThe snapshot is in %s instead.", cause, path);
    else
        error_fail(live->error, "%s\nNo temporary folder could take it either.", cause);
    free(path);
}

void outputs_close(struct live *live)
{
    if (live->log) {
        check_log(live);
        call_log_destroy(live->log);
    }
    if (live->metrics)
        metrics_server_destroy(live->metrics);
    snapshot_release(live->baseline);
    snapshot_release(live->printed);
}
