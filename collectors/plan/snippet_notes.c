#include "collectors/plan/snippet_notes.h"

void snippet_tally_add(struct snippet_tally *tally, struct snippet_outcome outcome)
{
    tally->by_verdict[outcome.verdict]++;
    tally->present += outcome.verdict != SNIPPET_ABSENT;
    tally->unsure += outcome.is_unsure && outcome.verdict > SNIPPET_LOST;
}

static void add_note(struct note_list *notes, const char *before, size_t count, size_t of,
                     bool is_line, const char *reason)
{
    const char *one = is_line ? "its code" : "its inlined copy";
    const char *many = is_line ? "copies" : "inlined copies";
    if (count && of == 1)
        vec_push(notes, xprintf("%s %s: %s", before, one, reason));
    else if (count)
        vec_push(notes, xprintf("%s %zu of its %zu %s: %s", before, count, of, many, reason));
}

void snippet_tally_notes(const struct snippet_tally *tally, bool is_line, struct note_list *notes)
{
    const size_t *counts = tally->by_verdict;
    add_note(notes, is_line ? "passes may be missed in" : "calls may be missed in",
             counts[SNIPPET_LOST], tally->present, is_line,
             "there is no safe place for a probe on every way in");
    add_note(notes, "counted but not timed in", counts[SNIPPET_MIXED], tally->present, is_line,
             "the compiler has mixed the code with the caller's, so no time is its own");
    add_note(notes, "counted but not timed in", counts[SNIPPET_UNTIMED], tally->present, is_line,
             "the frame or a way out cannot be followed there");
    add_note(
        notes, "the count may be off in", tally->unsure, tally->present, is_line,
        "the compiler has merged or unrolled the code, and does not say where each pass begins");
}
