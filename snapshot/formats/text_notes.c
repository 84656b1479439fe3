#include "snapshot/formats/text_notes.h"

#include "base/table.h"
#include "snapshot/formats/text_table.h"
#include "snapshot/stats.h"

#include <inttypes.h>
#include <string.h>

enum {
    NAMES_SHOWN = 8
};

struct shared_note {
    const char *text;
    const char *names[NAMES_SHOWN];
    size_t name_count;
};

struct text_notes {
    VEC(struct shared_note *) all; /* in the order of their first mention */
    struct table by_text;
};

/* `name` is "" for a note on the whole snapshot. Both strings must last until the flush. */
static void text_notes_add(struct text_notes *notes, const char *name, const char *text)
{
    struct shared_note *note = table_get(&notes->by_text, hash_text(0, text));
    if (!note) {
        note = xcalloc(1, sizeof *note);
        note->text = text;
        table_put(&notes->by_text, hash_text(0, text), note);
        vec_push(&notes->all, note);
    }
    if (*name && note->name_count++ < NAMES_SHOWN)
        note->names[note->name_count - 1] = name;
}

/* Writes and frees them. */
static void text_notes_flush(struct text_notes *notes, FILE *stream)
{
    vec_each(item, &notes->all) {
        const struct shared_note *note = *item;
        fputs("note: ", stream);
        for (size_t i = 0; i < MIN(note->name_count, NAMES_SHOWN); i++)
            text_put(stream, "%s%s", i ? ", " : "", note->names[i]);
        if (note->name_count > NAMES_SHOWN)
            fprintf(stream, " and %zu more", note->name_count - NAMES_SHOWN);
        text_put_line(stream, "%s%s", note->name_count ? ": " : "", note->text);
    }
    vec_finish(&notes->all);
    table_finish_freeing(&notes->by_text);
}

/* Adds those of `notes` that are not among `old`. */
static void add_notes(struct text_notes *shown, const char *name, const char *const *notes,
                      size_t count, const char *const *old, size_t old_count)
{
    for (size_t i = 0; i < count; i++) {
        bool known = false;
        for (size_t j = 0; j < old_count; j++)
            known |= strcmp(notes[i], old[j]) == 0;
        if (!known)
            text_notes_add(shown, name, notes[i]);
    }
}

#define ADD_NEW_NOTES(shown, name, owner, old)                         \
    add_notes(shown, name, (owner)->notes.items, (owner)->notes.count, \
              (old) ? (old)->notes.items : NULL, (old) ? (old)->notes.count : 0)

static void write_filtered(FILE *stream, const char *name, const char *where, int64_t count)
{
    if (where || count > 0)
        text_put_line(stream, "note: %s: %" PRId64 " filtered out%s%s", name, MAX(count, 0),
                      where ? "; it counts only where " : "", where ? where : "");
}

static void write_split_error(FILE *stream, const char *name, const char *amount)
{
    text_put_line(stream, "note: %s: it has many values, so up to %s of each may be under (other)",
                  name, amount);
}

static void write_unfinished(FILE *stream, const struct row *row, const struct row *old)
{
    int64_t abandoned = row->figures.abandoned - (old ? old->figures.abandoned : 0);
    int64_t untimed = row->figures.untimed - (old ? old->figures.untimed : 0);
    write_filtered(stream, row->name, row->where, row->filtered - (old ? old->filtered : 0));
    if (row->by_error_ns > 0 && !(old && old->by_error_ns > 0))
        write_split_error(stream, row->name, units_duration(row->by_error_ns, true).text);
    if (abandoned > 0)
        text_put_line(stream, "note: %s: %" PRId64 " abandoned (left without returning)", row->name,
                      abandoned);
    vec_each(exception, &row->exceptions) {
        int64_t count = exception_count_since(exception, old);
        if (count > 0)
            text_put_line(stream, "note: %s: %" PRId64 " left by %s", row->name, count,
                          exception->type);
    }
    if (untimed > 0 && row->figures.completed != 0)
        text_put_line(stream, "note: %s: %" PRId64 " untimed (the end was not seen)", row->name,
                      untimed);
}

void text_write_remarks(FILE *stream, const struct snapshot *now, const struct snapshot *before,
                        const struct row *const *rows, size_t row_count)
{
    struct text_notes notes = {0};
    ADD_NEW_NOTES(&notes, "", now, before);
    for (size_t i = 0; i < row_count; i++) {
        const struct row *row = rows[i];
        const struct row *old = snapshot_row(before, row->id);
        bool first_calls = old && old->figures.calls == 0 && row->figures.calls > 0;
        const struct row *told = first_calls ? NULL : old;
        ADD_NEW_NOTES(&notes, row->name, row, told);
    }
    vec_each(event, &now->events) {
        const struct event *old = snapshot_event(before, event->id);
        ADD_NEW_NOTES(&notes, event->name, event, old);
    }
    text_notes_flush(&notes, stream);
    for (size_t i = 0; i < row_count; i++)
        write_unfinished(stream, rows[i], snapshot_row(before, rows[i]->id));
    vec_each(event, &now->events) {
        const struct event *old = snapshot_event(before, event->id);
        write_filtered(stream, event->name, event->where,
                       event->filtered - (old ? old->filtered : 0));
        if (event->by_error > 0 && !(old && old->by_error > 0))
            write_split_error(stream, event->name, units_count(event->by_error).text);
    }
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        int64_t count = now->lost[loss] - (before ? before->lost[loss] : 0);
        if (count > 0)
            fprintf(stream, "lost: %s: %" PRId64 "\n", loss_name(loss), count);
    }
}
