#include "snapshot/formats/text_notes.h"

#include "snapshot/formats/text_table.h"

enum {
    NAMES_SHOWN = 8
};

struct shared_note {
    const char *text;
    const char *names[NAMES_SHOWN];
    size_t name_count;
};

void text_notes_add(struct text_notes *notes, const char *name, const char *text)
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

void text_notes_flush(struct text_notes *notes, FILE *stream)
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
