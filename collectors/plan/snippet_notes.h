/* Says in words what the plans for a function's copies, or for a line, come to. */
#pragma once

#include "collectors/plan/snippets.h"
#include "snapshot/accuracy.h"

struct snippet_tally {
    size_t by_verdict[SNIPPET_TIMED + 1];
    size_t by_doubt[DOUBT_COUNT];
    size_t all, present; /* the second leaves out those that are absent */
    bool has_lost_calls; /* as in struct snippets */
};

struct note_list VEC_OF(char *);

void snippet_tally_add(struct snippet_tally *tally, struct snippet_outcome outcome);
/* How the count compares with the source's. */
enum accuracy snippet_tally_accuracy(const struct snippet_tally *tally);
/* Appends the reasons why its figures may mislead. The caller frees each. */
void snippet_tally_notes(const struct snippet_tally *tally, bool is_line, struct note_list *notes);
