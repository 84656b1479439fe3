#include "collectors/target/journal.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_NOTES = 64,
    MOST_MARKS = 1024,
    MOST_WAITING_TICKS = 8,
    MARKS_FOLDED_AMONG = 8,
};

void journal_init(struct journal *journal, struct arena *arena)
{
    *journal = (struct journal){.arena = arena, .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    pthread_mutex_init(&journal->lock, NULL);
}

void report_finish(struct report *report)
{
    snapshot_release(report->snapshot);
    free(report->text);
    if (report->parameters)
        arena_release(report->parameters->arena);
    *report = (struct report){0};
}

void journal_finish(struct journal *journal)
{
    vec_each(report, &journal->reports)
        report_finish(report);
    vec_each(mark, &journal->marks)
        free((char *)mark->text);
    vec_finish(&journal->reports);
    vec_finish(&journal->marks);
    vec_finish(&journal->notes);
    close(journal->event_fd);
    pthread_mutex_destroy(&journal->lock);
}

void journal_note(struct journal *journal, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    vec_each(note, &journal->notes)
        if (strcmp(*note, text) == 0)
            return;
    if (journal->notes.count == MOST_NOTES)
        return;
    vec_push(&journal->notes, arena_strdup(journal->arena, text));
    journal_tell(journal, REPORT_NOTICE, "%s", text);
}

/* Halves the older marks, by folding each into the one before it if that is of its kind. */
static void thin_marks(struct journal *journal)
{
    size_t kept = 0;
    struct mark *open[MARK_REATTACH + 1] = {0};
    for (size_t i = 0; i < journal->marks.count; i++) {
        struct mark mark = journal->marks.items[i];
        if (i < journal->marks.count / 2 && open[mark.kind]) {
            open[mark.kind]->count += mark.count;
            open[mark.kind] = NULL;
            free((char *)mark.text);
            continue;
        }
        open[mark.kind] = &journal->marks.items[kept];
        journal->marks.items[kept++] = mark;
    }
    journal->marks.count = kept;
}

void journal_mark(struct journal *journal, struct mark mark)
{
    size_t count = journal->marks.count;
    for (size_t back = 1; back <= MIN(count, MARKS_FOLDED_AMONG); back++) {
        struct mark *earlier = &journal->marks.items[count - back];
        if (earlier->kind == mark.kind && mark.elapsed_ns - earlier->elapsed_ns < NS_PER_S / 2) {
            earlier->count++;
            return;
        }
    }
    if (count == MOST_MARKS)
        thin_marks(journal);
    mark.count = 1;
    mark.text = xstrdup(mark.text);
    vec_push(&journal->marks, mark);
}

void journal_collect(const struct journal *journal, struct snapshot *snapshot)
{
    struct mark *marks = arena_copy_vec(snapshot->arena, &journal->marks);
    for (size_t i = 0; i < journal->marks.count; i++)
        marks[i].text = arena_strdup(snapshot->arena, marks[i].text);
    snapshot->marks.items = marks;
    snapshot->marks.count = journal->marks.count;
    snapshot->notes.items = arena_copy_vec(snapshot->arena, &journal->notes);
    snapshot->notes.count = journal->notes.count;
}

static struct report take_report(struct journal *journal, size_t index)
{
    struct report *reports = journal->reports.items;
    struct report report = reports[index];
    journal->reports.count--;
    memmove(reports + index, reports + index + 1, (journal->reports.count - index) * sizeof report);
    return report;
}

/* Snapshots are cumulative, so a reader who has fallen behind loses nothing with an old tick. */
static void drop_stale_tick(struct journal *journal)
{
    size_t ticks = 0;
    for (size_t i = journal->reports.count; i-- > 0;) {
        if (journal->reports.items[i].kind == REPORT_TICK && ++ticks > MOST_WAITING_TICKS) {
            struct report stale = take_report(journal, i);
            report_finish(&stale);
        }
    }
}

void journal_report(struct journal *journal, struct report report)
{
    pthread_mutex_lock(&journal->lock);
    vec_push(&journal->reports, report);
    drop_stale_tick(journal);
    eventfd_write(journal->event_fd, 1);
    pthread_mutex_unlock(&journal->lock);
}

void journal_tell(struct journal *journal, enum report_kind kind, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    journal_report(journal, (struct report){.kind = kind, .text = xstrdup(text)});
}

bool journal_next_report(struct journal *journal, struct report *report)
{
    pthread_mutex_lock(&journal->lock);
    bool any = journal->reports.count > 0;
    if (any)
        *report = take_report(journal, 0);
    eventfd_t ignored = 0;
    if (!journal->reports.count)
        eventfd_read(journal->event_fd, &ignored);
    pthread_mutex_unlock(&journal->lock);
    return any;
}
