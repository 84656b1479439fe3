#include "cli/output/saver.h"

#include "base/file.h"
#include "cli/output/auto_save.h"
#include "snapshot/formats/json.h"

#include <string.h>

struct save {
    struct saver *saver; /* not for the job's thread */
    const struct snapshot *snapshot;
    const char *path; /* NULL for a new name */
    char *saved_as;   /* NULL if it failed */
    struct error error;
};

static void write_file(void *data)
{
    struct save *save = data;
    if (!save->path)
        save->saved_as = auto_save_new_snapshot(NULL, NULL, save->snapshot, &save->error);
    else if (file_save(save->path, snapshot_write_json, save->snapshot, &save->error))
        save->saved_as = xstrdup(strcmp(save->path, "-") == 0 ? "to standard output" : save->path);
}

static void start_next(struct saver *saver);

static void save_done(void *data, void *owner)
{
    (void)owner;
    struct save *save = data;
    struct saver *saver = save->saver;
    if (save->saved_as)
        notify_lasting(saver->notifier, TUI_INFO, "saved %s", save->saved_as);
    else
        notify(saver->notifier, TUI_ERROR, "%s; the figures are kept, so you can save again",
               save->error.message);
    snapshot_release(save->snapshot);
    free(save->saved_as);
    free(save);
    saver->busy = false;
    start_next(saver);
}

static void start_next(struct saver *saver)
{
    for (enum destination to = 0; !saver->busy && to < DESTINATION_COUNT; to++) {
        if (!saver->waiting[to])
            continue;
        struct save *save = xcalloc(1, sizeof *save);
        save->saver = saver;
        save->snapshot = saver->waiting[to];
        save->path = to == TO_OUTPUT ? saver->output : NULL;
        saver->waiting[to] = NULL;
        saver->busy = true;
        jobs_start(saver->jobs, write_file, save_done, save, NULL);
    }
}

void saver_add(struct saver *saver, enum destination destination, const struct snapshot *snapshot)
{
    snapshot_release(saver->waiting[destination]);
    saver->waiting[destination] = snapshot_retain(snapshot);
    start_next(saver);
}

void saver_finish(struct saver *saver)
{
    while (saver->busy)
        jobs_await(saver->jobs);
}
