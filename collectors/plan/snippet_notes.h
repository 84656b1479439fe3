/* Says in words what the plans for a function's copies, or for a line, come to. */
#pragma once

#include "collectors/plan/snippets.h"

struct snippet_tally {
    size_t by_verdict[SNIPPET_TIMED + 1];
    size_t present, unsure; /* the first leaves out those that are absent */
};

struct note_list VEC_OF(char *);

void snippet_tally_add(struct snippet_tally *tally, struct snippet_outcome outcome);
/* Appends the reasons why its figures may mislead. The caller frees each. */
void snippet_tally_notes(const struct snippet_tally *tally, bool is_line, struct note_list *notes);
