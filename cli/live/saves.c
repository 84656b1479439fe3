/* Saves during a run are jobs, one at a time, so that an older one never replaces a newer one. */
#include "cli/live/state.h"

#include "base/file.h"
#include "cli/saving.h"
#include "snapshot/formats/json.h"

#include <string.h>

struct save {
    const struct snapshot *snapshot;
    const char *output; /* NULL for a new name */
    char *saved_as;     /* NULL if it failed */
    struct error error;
};

static void write_file(void *data)
{
    struct save *save = data;
    if (!save->output)
        save->saved_as = saving_new_snapshot(NULL, NULL, save->snapshot, &save->error);
    else if (file_save(save->output, snapshot_write_json, save->snapshot, &save->error))
        save->saved_as = xstrdup(strcmp(save->output, "-") ? save->output : "to standard output");
}

static void start_next(struct live *live);

static void save_done(void *data, void *owner)
{
    struct save *save = data;
    struct live *live = owner;
    if (save->saved_as)
        notify_lasting(&live->notifier, TUI_INFO, "saved %s", save->saved_as);
    else
        notify(&live->notifier, TUI_ERROR, "%s; the figures are kept, so you can save again",
               save->error.message);
    snapshot_release(save->snapshot);
    free(save->saved_as);
    free(save);
    live->saving = false;
    start_next(live);
}

static void start_next(struct live *live)
{
    for (size_t request = 0; !live->saving && request < COUNT_OF(live->unsaved); request++) {
        if (!live->unsaved[request])
            continue;
        struct save *save = xcalloc(1, sizeof *save);
        save->snapshot = live->unsaved[request];
        save->output = request == FOR_OUTPUT ? live->settings->output : NULL;
        live->unsaved[request] = NULL;
        live->saving = true;
        jobs_start(live->jobs, write_file, save_done, save);
    }
}

void saves_add(struct live *live, enum request request, const struct snapshot *snapshot)
{
    snapshot_release(live->unsaved[request]);
    live->unsaved[request] = snapshot_retain(snapshot);
    start_next(live);
}

/* `s` and `q` in one breath: the answer to the request comes after the loop has ended. */
static void add_late_answers(struct live *live)
{
    for (struct report report; session_next_report(live->session, &report); report_finish(&report))
        if (report.kind == REPORT_REQUESTED && report.tag == FOR_NEW_FILE)
            saves_add(live, FOR_NEW_FILE, report.snapshot);
}

void saves_conclude(struct live *live, const struct snapshot *snapshot)
{
    add_late_answers(live);
    while (live->saving)
        jobs_await(live->jobs, live);
    const char *output = live->settings->output;
    struct error error = {0};
    if (!output)
        return;
    if (file_save(output, snapshot_write_json, snapshot, &error)) {
        if (live->settings->display == DISPLAY_DASHBOARD)
            notify(&live->notifier, TUI_INFO, "saved %s", output);
        return;
    }
    clearerr(stdout);
    char *path = saving_anywhere(NULL, snapshot);
    if (path)
        error_fail(live->error, "%s\nThe snapshot is in %s instead.", error.message, path);
    else
        error_fail(live->error, "%s\nNo temporary folder could take it either.", error.message);
    free(path);
}
