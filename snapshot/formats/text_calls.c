#include "snapshot/formats/text_calls.h"

#include "base/clock.h"
#include "base/table.h"
#include "snapshot/formats/text_table.h"
#include "snapshot/incidents.h"
#include "snapshot/stats.h"
#include "snapshot/value.h"
#include "snapshot/why.h"

#include <inttypes.h>

enum {
    OPEN_CALLS_SHOWN = 20,
    STUCK_CALLS_SHOWN = 5,
    SLOW_ROWS_SHOWN = 20,
    SLOW_CALLS_SHOWN = 3, /* of each row, or all that are kept if there are this few rows */
    EVENTS_SHOWN = 5,
    PARTS_SHOWN = 5,
    DEADLOCKS_SHOWN = 10,
    NOTABLE_ONE_IN = 100, /* of a call's time, for a part */
};

static void put_thread(FILE *stream, int pid, int tid, const char *name)
{
    if (pid > 0)
        fprintf(stream, "  pid %d", pid);
    if (tid > 0)
        fprintf(stream, "  tid %d", tid);
    if (*name)
        text_put(stream, " (%s)", name);
}

static void put_fields(FILE *stream, const struct fields *fields)
{
    char *text = fields_format(fields);
    text_put(stream, "%s%s", *text ? "  " : "", text);
    free(text);
}

static void put_origin(FILE *stream, const char *origin)
{
    if (origin)
        text_put(stream, "  from %s", origin);
}

static void put_stopped(FILE *stream, int64_t stopped_ns, bool ascii)
{
    if (stopped_ns > 0)
        fprintf(stream, " (stopped for about %s)", units_duration(stopped_ns, ascii).text);
}

static void write_frames(FILE *stream, int indent, const struct stack *stack)
{
    for (size_t i = 0, run = 0; i < stack->count; i += run) {
        const struct frame *frame = stack->items[i];
        run = stack_run_length(stack, i);
        if (run > 1)
            fprintf(stream, "%*sat %zu frames", indent, "", run);
        else if (frame->function)
            text_put(stream, "%*sat %s", indent, "", frame->function);
        else
            fprintf(stream, "%*sat 0x%" PRIx64, indent, "", frame->address);
        if (frame->file)
            text_put(stream, " (%s:%d)", frame->file, MAX(frame->line, 0));
        else if (frame->module)
            text_put(stream, " (%s)", frame->module);
        fputs(frame->inlined ? ", inlined\n" : "\n", stream);
    }
}

static void write_stack(FILE *stream, const struct stack *stack)
{
    write_frames(stream, 6, stack);
}

static void write_sentence(FILE *stream, const struct why *why, bool ascii)
{
    char *sentence = why_sentence(why, ascii);
    if (sentence)
        text_put_line(stream, "      why: %s", sentence);
    free(sentence);
}

static void write_waker(FILE *stream, const struct waker *waker)
{
    if (!waker || !waker->stack.count)
        return;
    char *text = waker_text(waker);
    text_put_line(stream, "          %s (tid %d):", text, waker->tid);
    free(text);
    write_frames(stream, 12, &waker->stack);
}

/* With the stacks of those that take a tenth of the call or more. */
static void write_parts(FILE *stream, const struct why *why, int64_t call_ns, bool ascii)
{
    for (size_t i = 0; i < MIN(why->count, PARTS_SHOWN); i++) {
        const struct why_part *part = &why->items[i];
        bool is_all = why->count == 1 && part->stack.count <= 1;
        if (is_all || part->ns < call_ns / NOTABLE_ONE_IN)
            break;
        char *text = why_part_text(part);
        text_put_line(stream, "        %s (%s) %s", units_duration(part->ns, ascii).text,
                      units_percent((double)part->ns / (double)MAX(call_ns, 1)).text, text);
        free(text);
        if (part->ns >= call_ns / 10 && part->stack.count > 1)
            write_frames(stream, 10, &part->stack);
        if (part->ns >= call_ns / 10)
            write_waker(stream, part->waited_for);
    }
    int64_t unexplained_ns = why_unexplained_ns(why, call_ns);
    if (why->count && unexplained_ns > call_ns / NOTABLE_ONE_IN)
        fprintf(stream, "        %s unexplained\n", units_duration(unexplained_ns, ascii).text);
}

void text_write_deadlocks(FILE *stream, const struct snapshot *snapshot, bool with_stacks)
{
    for (size_t i = 0; i < MIN(snapshot->deadlocks.count, DEADLOCKS_SHOWN); i++) {
        const struct deadlock *deadlock = &snapshot->deadlocks.items[i];
        char *sentence = deadlock_sentence(snapshot, deadlock);
        fputs(with_stacks ? "\n" : "  ", stream);
        text_put_line(stream, "Deadlock: %s", sentence);
        free(sentence);
        for (size_t j = 0; with_stacks && j < MIN(deadlock->count, DEADLOCKS_SHOWN); j++) {
            const struct deadlocked_thread *thread =
                deadlocked_thread(snapshot, deadlock->items[j]);
            if (!thread)
                continue;
            put_thread(stream, thread->pid, thread->tid, thread->thread);
            fputc('\n', stream);
            write_stack(stream, &thread->stack);
        }
    }
    if (snapshot->deadlocks.count > DEADLOCKS_SHOWN)
        fprintf(stream, "  and %zu more deadlocks\n", snapshot->deadlocks.count - DEADLOCKS_SHOWN);
}

static void write_open_call_line(FILE *stream, const struct open_call *call, bool ascii)
{
    text_put(stream, "  %s  %s for %s%s", call->function, call->stuck ? "STUCK" : "open",
             call->before_attach || call->at_least ? "at least " : "",
             units_duration(call->age_ns, ascii).text);
    if (call->before_attach)
        fputs(" (began before attach)", stream);
    put_stopped(stream, call->stopped_ns, ascii);
    put_thread(stream, call->pid, call->tid, call->thread);
    if (call->state)
        text_put(stream, "  %s", call->state);
    put_fields(stream, &call->fields);
    put_origin(stream, call->origin);
    fputc('\n', stream);
}

/* The nested calls of a thread all have its present stack. */
static bool share_a_stack(const struct open_call *a, const struct open_call *b)
{
    bool same = a->tid == b->tid && a->stack.count == b->stack.count;
    for (size_t i = 0; same && i < a->stack.count; i++)
        same = a->stack.items[i]->address == b->stack.items[i]->address;
    return same;
}

void text_write_open_calls(FILE *stream, const struct snapshot *snapshot, bool ascii)
{
    size_t count = snapshot->open_calls.count;
    if (count)
        fputs("\nOpen calls, oldest first:\n", stream);
    size_t shown = MIN(count, OPEN_CALLS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct open_call *call = &snapshot->open_calls.items[i];
        write_open_call_line(stream, call, ascii);
        if (i + 1 < shown && share_a_stack(call, call + 1))
            continue;
        write_sentence(stream, &call->why, ascii);
        /* A single wait is in the sentence, and its stack is the thread's. */
        if (call->why.count == 1 && call->why.items[0].state == WHY_BLOCKED &&
            why_unexplained_ns(&call->why, call->age_ns) <= call->age_ns / NOTABLE_ONE_IN)
            write_waker(stream, call->why.items[0].waited_for);
        else
            write_parts(stream, &call->why, call->age_ns, ascii);
        write_stack(stream, &call->stack);
    }
    if (count > OPEN_CALLS_SHOWN)
        fprintf(stream, "  and %zu more\n", count - OPEN_CALLS_SHOWN);
    bool hides_calls = false;
    vec_each(row, &snapshot->functions)
        hides_calls |= row->hides_earlier_calls;
    if (hides_calls)
        fputs("\nAsync calls that were already awaiting at attach are not seen.\n", stream);
}

void text_write_stuck_calls(FILE *stream, const struct snapshot *snapshot, bool ascii)
{
    size_t count = 0;
    vec_each(call, &snapshot->open_calls) {
        if ((call->stuck || call->before_attach || (call->at_least && call->age_ns >= NS_PER_S)) &&
            count++ < STUCK_CALLS_SHOWN) {
            write_open_call_line(stream, call, ascii);
            write_sentence(stream, &call->why, ascii);
        }
    }
    if (count > STUCK_CALLS_SHOWN)
        fprintf(stream, "  and %zu more\n", count - STUCK_CALLS_SHOWN);
}

static void write_time_use(FILE *stream, const struct time_use *time, bool ascii)
{
    if (time->running_ns <= 0 && time->waiting_ns <= 0 && time->blocked_ns <= 0)
        return;
    fprintf(stream, "      running %s, waiting for a CPU %s, blocked %s",
            units_duration(time->running_ns, ascii).text,
            units_duration(time->waiting_ns, ascii).text,
            units_duration(time->blocked_ns, ascii).text);
    if (time->precision_ns > 0)
        fprintf(stream, " (within %s)", units_duration(time->precision_ns, ascii).text);
    fputc('\n', stream);
}

static void write_slow_call_line(FILE *stream, const struct slow_call *call, bool ascii)
{
    fprintf(stream, "    %s%s", call->at_least ? "at least " : "",
            units_duration(call->duration_ns, ascii).text);
    if (slow_call_is_inflated(call))
        fprintf(stream, " (probes added about %s)", units_duration(call->probe_ns, ascii).text);
    put_stopped(stream, call->stopped_ns, ascii);
    if (call->gc_ns > 0)
        fprintf(stream, " (overlapped %s of garbage collection)",
                units_duration(call->gc_ns, ascii).text);
    if (call->started_at_ns >= 0)
        fprintf(stream, "  %s", clock_format_iso(call->started_at_ns, 3).text);
    put_thread(stream, call->pid, call->tid, call->thread);
    put_fields(stream, &call->fields);
    put_origin(stream, call->origin);
}

/* `outer` is the row of the call that this one is part of, or NULL. */
static void write_slow_call(FILE *stream, const struct slow_call *call, const struct row *outer,
                            bool in_full, bool ascii)
{
    write_slow_call_line(stream, call, ascii);
    if (outer)
        text_put(stream, "  (part of a slow %s)", outer->name);
    fputc('\n', stream);
    if (in_full || !outer)
        write_sentence(stream, &call->why, ascii);
    if (!in_full)
        return;
    if (!outer)
        write_parts(stream, &call->why, call->duration_ns, ascii);
    write_time_use(stream, &call->time, ascii);
    if (call->probe_ns > 0 && !slow_call_is_inflated(call))
        fprintf(stream, "      probes added about %s\n",
                units_duration(call->probe_ns, ascii).text);
    vec_each(inner, &call->inner)
        text_put_line(stream, "      %s in %s, called %s time%s",
                      units_duration(inner->total_ns, ascii).text, inner->function,
                      units_count(inner->calls).text, inner->calls == 1 ? "" : "s");
    write_stack(stream, &call->stack);
}

static void write_causes(FILE *stream, const struct row *row)
{
    struct arena *arena = arena_create();
    size_t count = MIN(row->slowest.count, SLOWEST_KEPT);
    struct cause_counts causes = causes_of_calls(arena, row->slowest.items, count);
    for (size_t i = 0; count > 1 && i < MIN(causes.count, SLOW_CALLS_SHOWN); i++)
        text_put_line(stream, "    %zu of %zu: %s", causes.items[i].calls, count,
                      causes.items[i].cause);
    arena_release(arena);
}

/* From each call that is part of another to the row of that. */
static struct table outer_rows_of(const struct snapshot *snapshot)
{
    struct table outer_rows = {0};
    struct incident_members members = incidents_of(snapshot);
    vec_each(member, &members)
        for (size_t i = 1; i <= member->inner_count; i++)
            table_put(&outer_rows, (uintptr_t)member[i].call, (void *)member->row);
    vec_finish(&members);
    return outer_rows;
}

static int slowest_row_first(const void *a, const void *b)
{
    const struct row *row_a = *(const struct row *const *)a;
    const struct row *row_b = *(const struct row *const *)b;
    int order = COMPARE(row_b->slowest.items[0]->duration_ns, row_a->slowest.items[0]->duration_ns);
    return order ? order : COMPARE(row_a->id, row_b->id);
}

void text_write_slowest_calls(FILE *stream, const struct snapshot *snapshot, bool ascii)
{
    VEC(const struct row *) rows = {0};
    const struct rows *lists[] = {&snapshot->functions, &snapshot->spans};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        vec_each(row, lists[i]) {
            if (row->slowest.count)
                vec_push(&rows, row);
        }
    }
    vec_sort(&rows, slowest_row_first);
    if (rows.count)
        fputs("\nSlowest calls:\n", stream);
    struct table outer_rows = outer_rows_of(snapshot);
    size_t calls_shown = rows.count <= SLOW_CALLS_SHOWN ? SLOWEST_KEPT : SLOW_CALLS_SHOWN;
    for (size_t i = 0; i < MIN(rows.count, SLOW_ROWS_SHOWN); i++) {
        const struct row *row = rows.items[i];
        text_put_line(stream, "  %s", row->name);
        write_causes(stream, row);
        for (size_t j = 0; j < MIN(row->slowest.count, calls_shown); j++) {
            const struct slow_call *call = row->slowest.items[j];
            write_slow_call(stream, call, table_get(&outer_rows, (uintptr_t)call), j == 0, ascii);
        }
    }
    table_finish(&outer_rows);
    if (rows.count > SLOW_ROWS_SHOWN)
        fprintf(stream, "  and those of %zu more rows, which 'perfdash view' shows\n",
                rows.count - SLOW_ROWS_SHOWN);
    vec_finish(&rows);
}

void text_write_recent_events(FILE *stream, const struct snapshot *snapshot)
{
    const char *heading = "\nRecent events, newest first:\n";
    vec_each(event, &snapshot->events) {
        for (size_t i = 0; i < MIN(event->recent.count, EVENTS_SHOWN); i++) {
            const struct event_sample *sample = event->recent.items[i];
            fputs(heading, stream);
            heading = "";
            text_put(stream, "  %s", event->name);
            if (sample->at_ns >= 0)
                fprintf(stream, "  %s", clock_format_iso(sample->at_ns, 3).text);
            put_thread(stream, sample->pid, sample->tid, sample->thread);
            put_fields(stream, &sample->fields);
            fputc('\n', stream);
            if (i == 0)
                write_stack(stream, &sample->stack);
        }
    }
}
