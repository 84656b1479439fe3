/* The notes below a table. One that many rows share is written once, with their names. */
#pragma once

#include "base/table.h"
#include "base/vec.h"

#include <stdio.h>

/* Zeroed is ready for use. */
struct text_notes {
    VEC(struct shared_note *) all; /* in the order of their first mention */
    struct table by_text;
};

/* `name` is "" for a note on the whole snapshot. Both strings must last until the flush. */
void text_notes_add(struct text_notes *notes, const char *name, const char *text);
/* Writes and frees them. */
void text_notes_flush(struct text_notes *notes, FILE *stream);
