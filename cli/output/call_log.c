#include "cli/output/call_log.h"

#include "base/clock.h"
#include "base/table.h"
#include "cli/output/log_file.h"
#include "snapshot/formats/csv.h"

#include <pthread.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* Rows gather in one buffer while the other is written, so at most twice the limit is in use. */
enum {
    PENDING_LIMIT_BYTES = 16 << 20,
    BATCH_BYTES = 256 << 10,
    GIVE_UP_WAIT_MS = 500,
};

#define BATCH_WAIT_NS (100 * NS_PER_MS)

struct call_log {
    struct log_file file;
    uint64_t run;
    bool basic_columns; /* the file has only those */
    pthread_t writer;
    bool has_writer;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct csv_text pending;
    int64_t pending_rows, rows_being_written;
    bool writing, flushing, stopping;
    bool abandoned; /* the writer hangs in the kernel, as on a dead NFS server */
    bool failing;   /* the last write failed */
    int64_t lost;
    struct error failure; /* until it is taken */
};

static struct timespec time_in(int64_t ns)
{
    int64_t due_ns = clock_monotonic_ns() + ns;
    return (struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S};
}

/* With the lock held. False once there is nothing more to write. A batch may be empty: a rotation
 * must be noticed while no rows come, too. */
static bool await_batch(struct call_log *log)
{
    struct timespec due = time_in(BATCH_WAIT_NS);
    while (log->pending.count < BATCH_BYTES && !log->flushing && !log->stopping) {
        if (pthread_cond_clockwait(&log->changed, &log->lock, CLOCK_MONOTONIC, &due) != 0)
            break;
    }
    log->flushing = false;
    return !log->abandoned && (log->pending.count > 0 || !log->stopping);
}

static void *write_batches(void *context)
{
    struct call_log *log = context;
    struct csv_text spare = {0};
    pthread_mutex_lock(&log->lock);
    while (await_batch(log)) {
        struct csv_text batch = log->pending;
        log->pending = spare;
        log->rows_being_written = log->pending_rows;
        log->pending_rows = 0;
        log->writing = true;
        pthread_mutex_unlock(&log->lock);

        struct error error = {0};
        int64_t lost = log_file_append(&log->file, batch.items, batch.count, &error);
        spare = batch;
        spare.count = 0;

        pthread_mutex_lock(&log->lock);
        if (lost && !log->failing)
            log->failure = error;
        if (lost || batch.count)
            log->failing = lost > 0;
        log->lost += log->abandoned ? 0 : lost;
        log->writing = false;
        pthread_cond_broadcast(&log->changed);
    }
    pthread_mutex_unlock(&log->lock);
    vec_finish(&spare);
    return NULL;
}

static uint64_t new_run_id(void)
{
    uint64_t id = 0;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id)
        id = hash_number((uint64_t)clock_wall_ns(), (uint64_t)getpid());
    return id;
}

static bool open_file(struct call_log *log, const char *path, struct error *error)
{
    struct error first = {0};
    if (log_file_init(&log->file, path, CSV_LOG_COLUMNS, &first))
        return true;
    if (first.kind == ERROR_USAGE) {
        log_file_finish(&log->file);
        log->basic_columns =
            log_file_init(&log->file, path, CSV_LOG_BASIC_COLUMNS, &(struct error){0});
    }
    if (!log->basic_columns && error)
        *error = first;
    return log->basic_columns;
}

struct call_log *call_log_create(const char *path, struct error *error)
{
    struct call_log *log = xcalloc(1, sizeof *log);
    log->run = new_run_id();
    pthread_mutex_init(&log->lock, NULL);
    pthread_cond_init(&log->changed, NULL);
    if (open_file(log, path, error)) {
        int code = pthread_create(&log->writer, NULL, write_batches, log);
        log->has_writer = code == 0 || error_system(error, code, "cannot start the call log");
    }
    if (log->has_writer)
        return log;
    call_log_destroy(log);
    return NULL;
}

void call_log_destroy(struct call_log *log)
{
    if (!log)
        return;
    if (log->abandoned) {
        pthread_detach(log->writer); /* it still uses the log */
        return;
    }
    if (log->has_writer) {
        pthread_mutex_lock(&log->lock);
        log->stopping = true;
        pthread_cond_broadcast(&log->changed);
        pthread_mutex_unlock(&log->lock);
        pthread_join(log->writer, NULL);
    }
    log_file_finish(&log->file);
    vec_finish(&log->pending);
    pthread_cond_destroy(&log->changed);
    pthread_mutex_destroy(&log->lock);
    free(log);
}

bool call_log_add(void *log, const struct log_row *row)
{
    struct call_log *self = log;
    pthread_mutex_lock(&self->lock);
    size_t before = self->pending.count;
    bool has_room = before < PENDING_LIMIT_BYTES;
    if (has_room && self->basic_columns)
        csv_add_basic_log_row(&self->pending, self->run, row);
    else if (has_room)
        csv_add_log_row(&self->pending, self->run, row);
    self->pending_rows += has_room;
    if (before < BATCH_BYTES && self->pending.count >= BATCH_BYTES)
        pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return has_room;
}

bool call_log_flush(struct call_log *log, int wait_ms)
{
    struct timespec due = time_in(wait_ms * NS_PER_MS);
    pthread_mutex_lock(&log->lock);
    /* Even without rows the writer takes a turn, to look for a rotation. */
    log->flushing |= log->pending.count || !log->writing;
    pthread_cond_broadcast(&log->changed);
    while ((log->flushing || log->writing) &&
           pthread_cond_clockwait(&log->changed, &log->lock, CLOCK_MONOTONIC, &due) == 0)
        continue;
    bool done = !log->flushing && !log->writing;
    pthread_mutex_unlock(&log->lock);
    return done;
}

void call_log_give_up(struct call_log *log)
{
    log->file.given_up = true;
    if (call_log_flush(log, GIVE_UP_WAIT_MS))
        return;
    pthread_mutex_lock(&log->lock);
    log->abandoned = true;
    log->lost += log->pending_rows + (log->writing ? log->rows_being_written : 0);
    error_fail(&log->failure, "cannot write the call log %s: a write to it hangs", log->file.path);
    pthread_mutex_unlock(&log->lock);
}

int64_t call_log_take_lost(struct call_log *log)
{
    pthread_mutex_lock(&log->lock);
    int64_t lost = log->lost;
    log->lost = 0;
    pthread_mutex_unlock(&log->lock);
    return lost;
}

bool call_log_take_failure(struct call_log *log, struct error *error)
{
    pthread_mutex_lock(&log->lock);
    bool failed = log->failure.kind != ERROR_NONE;
    if (failed && error)
        *error = log->failure;
    log->failure.kind = ERROR_NONE;
    pthread_mutex_unlock(&log->lock);
    return failed;
}
