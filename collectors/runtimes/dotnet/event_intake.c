#include "collectors/runtimes/dotnet/event_intake.h"

#include "collectors/runtimes/dotnet/event_state.h"
#include "collectors/runtimes/dotnet/known_events.h"
#include "collectors/runtimes/dotnet/providers.h"
#include "collectors/runtimes/dotnet/web_requests.h"

static struct event_row *row_of(struct source *source, const struct trace_type *type,
                                bool is_described)
{
    struct events *events = source->owner;
    struct event_row *row = table_get(&source->rows_by_type, (uintptr_t)type);
    if (!row && event_is_ordinary(type) &&
        (row = event_rows_get(events->rows, source, type, is_described)))
        table_put(&source->rows_by_type, (uintptr_t)type, row);
    return row;
}

static void count(struct source *source, const struct trace_event *event,
                  const struct known_event *known)
{
    struct events *events = source->owner;
    if (known && known->is_throw)
        span_pairing_throw(events->spans, event->tid, event->at_ns);
    struct event_row *row = row_of(source, known ? &known->type : event->type, false);
    if (!row || !event_row_is_used(row))
        return;
    struct trace_event described = *event;
    if (known && known->type.field_count)
        described.type = &known->type;
    struct fields fields = payload_decode(&described, &events->room);
    if (known && known->rewrite && !known->rewrite(&fields, &events->room))
        return;
    if (known && known->ends_with_tid) {
        uint64_t *tid = &events->room.fields[fields.count - 1].value.number;
        *tid = (uint64_t)eventpipe_outer_tid(event, (pid_t)*tid);
    }
    struct occurrence occurrence = occurrence_of(event, fields);
    occurrence.is_left_by_throw = known && known->is_left_by_throw;
    occurrence.may_lack_activity =
        !occurrence.activity && !activity_ids_were_on(&events->ids, event->pid, event->at_ns);
    if (event->type->opcode == OPCODE_START && occurrence.activity)
        activity_ids_confirm(&events->ids, event->pid, event->at_ns);
    event_row_count(row, events->handles, events->spans, &occurrence);
}

static bool is_known_as(const struct trace_type *type, const struct known_event *known)
{
    return known->streamed_name ? strcmp(type->name, known->streamed_name) == 0
                                : type->id == known->type.id;
}

static void notice_other_tool(struct source *source, const struct trace_event *event)
{
    if (source->known != &web_requests || !web_requests_announce(event))
        return;
    if (source->announcements_due > 0)
        source->announcements_due--;
    else
        journal_note(
            &((struct events *)source->owner)->handles->target->journal,
            "another tool has begun to trace requests, and the runtime serves only one: "
            "from now or from when it leaves, requests are not counted. Attach again then");
}

static void on_event(void *context, const struct trace_event *event)
{
    struct source *source = context;
    source->pid = event->pid;
    event_guard_charge(((struct events *)source->owner)->guard, source, event);
    if (strcasecmp(event->type->provider, source->provider.name) != 0)
        return;
    notice_other_tool(source, event);
    if (!source->known)
        count(source, event, NULL);
    for (const struct known_event *known = known_events; source->known && known->source; known++)
        if (known->source == source->known && is_known_as(event->type, known))
            count(source, event, known);
}

static void on_start(void *context, pid_t pid, int64_t at_ns)
{
    struct source *source = context;
    (void)pid;
    source_start(source, at_ns);
    source->announcements_due += WEB_REQUEST_KINDS;
    ((struct events *)source->owner)->next_survey_ns = 0;
}

static void on_end(void *context, pid_t pid, enum feed_ending ending, int64_t at_ns)
{
    struct source *source = context;
    struct events *events = source->owner;
    table_finish(&source->rows_by_type);
    if ((events->is_draining || source->is_unused) && ending == FEED_STOPPED) {
        source_end(source, FEED_EXITED, at_ns);
        return;
    }
    source_end(source, ending, at_ns);
    span_pairing_give_up(events->spans, source, pid, ending == FEED_EXITED);
    if (ending != FEED_EXITED)
        return;
    free(table_remove(&events->registries, (uint64_t)pid));
    activity_ids_forget(&events->ids, pid);
}

static void on_dropped(void *context, pid_t pid, int64_t dropped)
{
    struct source *source = context;
    source->dropped += dropped;
    span_pairing_give_up(((struct events *)source->owner)->spans, source, pid, false);
}

struct feed_listener event_intake_listener(struct source *source)
{
    return (struct feed_listener){on_event, on_start, on_end, on_dropped, source};
}
