#include "collectors/plan/snippet_notes.h"

void snippet_tally_add(struct snippet_tally *tally, struct snippet_outcome outcome)
{
    tally->by_verdict[outcome.verdict]++;
    tally->present += outcome.verdict != SNIPPET_ABSENT;
    for (enum snippet_doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        tally->by_doubt[doubt] += outcome.doubts >> doubt & 1;
    tally->all++;
}

enum accuracy snippet_tally_accuracy(const struct snippet_tally *tally)
{
    if (tally->by_doubt[DOUBT_MOVABLE] || tally->by_doubt[DOUBT_GUESSED])
        return ACCURACY_ESTIMATED;
    size_t doubts = tally->by_verdict[SNIPPET_LOST] + tally->has_lost_calls;
    for (enum snippet_doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        doubts += tally->by_doubt[doubt];
    return accuracy_of_bound(doubts > 0);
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
    static const char *const reasons[] = {
        [DOUBT_THREADED] = "the compiler has led some paths past its beginning",
        [DOUBT_MERGED] = "the compiler has merged it with like code",
        [DOUBT_UNROLLED] = "the compiler does several rounds of a loop at once",
        [DOUBT_REMOVABLE] = "it only computes, so the compiler may reuse or drop its result",
        [DOUBT_MOVABLE] = "it only computes, so the compiler may run it more or less often",
        [DOUBT_GUESSED] = "the debug information does not say where each pass begins",
    };
    const char *missed = is_line ? "passes may be missed in" : "calls may be missed in";
    const size_t *counts = tally->by_verdict;
    add_note(notes, missed, counts[SNIPPET_LOST], tally->present, is_line,
             "there is no safe place for a probe on every way in");
    add_note(notes, "counted but not timed in", counts[SNIPPET_MIXED], tally->present, is_line,
             "the compiler has mixed the code with the caller's, so no time is its own");
    add_note(notes, "counted but not timed in", counts[SNIPPET_UNTIMED], tally->present, is_line,
             "the frame or a way out cannot be followed there");
    for (enum snippet_doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        add_note(notes, doubt >= DOUBT_MOVABLE ? "the count may be off in" : missed,
                 tally->by_doubt[doubt], tally->all, is_line, reasons[doubt]);
    if (tally->has_lost_calls)
        vec_push(notes, xstrdup("calls may be missed: in some copies of its callers, the compiler "
                                "has left no code of them"));
}
