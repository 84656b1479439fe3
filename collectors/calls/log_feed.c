#include "collectors/calls/log_feed.h"

#include "collectors/rows/copies.h"
#include "collectors/rows/values.h"
#include "collectors/target/processes.h"

void log_feed_write(struct log_feed *feed, struct log_row *row)
{
    /* The kernel numbers spans and we number the rest, so they take even and odd numbers. */
    if (row->kind != LOG_STEP)
        row->serial = ++feed->last_serial * 2 + 1;
    if (!feed->write(feed->context, row))
        SHARED_ADD(feed->target->maps->control->lost[PD_LOST_LOG_RECORDS], 1);
}

void log_feed_on_record(struct log_feed *feed, const void *data, size_t size)
{
    const struct pd_record *record = data;
    const struct live_row *row =
        size >= sizeof *record ? live_rows_get(feed->live_rows, record->row) : NULL;
    if (!row)
        return;
    const struct space *space = processes_space(feed->target, (pid_t)record->pid);
    struct capture capture = capture_of_record(record, (const char *)(record + 1));
    struct values_room room;
    bool is_step = record->kind == PD_RECORD_STEP;
    bool is_event = record->kind == PD_RECORD_EVENT;
    struct log_row line = {
        .kind = is_step ? LOG_STEP : (is_event ? LOG_EVENT : LOG_CALL),
        .serial = record->serial * 2,
        .at_ns = (int64_t)record->start_ns + feed->target->wall_offset_ns,
        .pid = (int)record->pid,
        .tid = (int)record->tid,
        .thread = record->thread,
        .category = row->rule.category,
        .name = row->name,
        .step = is_step ? row->step_names.items[record->point - 1] : NULL,
        .caller = record->return_address ? caller_frame(feed->target, space, record->return_address)
                                         : NULL,
        .step_ns = is_event ? UNKNOWN : (int64_t)record->step_ns,
        .total_ns = is_event ? UNKNOWN : (int64_t)record->total_ns,
        .fields = values_decode(feed->live_rows, row, &capture, &room),
    };
    log_feed_write(feed, &line);
}
