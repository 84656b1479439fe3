/* What a session has to say besides its figures: notes, marks in time, and reports to its user. */
#pragma once

#include "base/vec.h"
#include "collectors/target/report.h"

#include <pthread.h>

struct journal {
    struct arena *arena; /* not owned */
    VEC(const char *) notes;
    VEC(struct mark) marks; /* each owns its text */

    /* The reports, which another thread takes. */
    pthread_mutex_t lock;
    VEC(struct report) reports;
    int event_fd;
};

void journal_init(struct journal *journal, struct arena *arena);
void journal_finish(struct journal *journal);

/* A note on the whole snapshot, kept once and told to the user the first time. */
void journal_note(struct journal *journal, const char *format, ...) PRINTF_LIKE(2);
void journal_mark(struct journal *journal, struct mark mark);
/* Copies the notes and marks. */
void journal_collect(const struct journal *journal, struct snapshot *snapshot);

/* Takes over the report's snapshot and text. */
void journal_report(struct journal *journal, struct report report);
void journal_tell(struct journal *journal, enum report_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
bool journal_next_report(struct journal *journal, struct report *report);
