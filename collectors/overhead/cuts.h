/*
 * A function that ends in a tail jump is timed at the exits of the function that it jumps to. If
 * that one is hot, a quiet row would keep hot probes in place. Such a row is cut: its calls are
 * still all counted, but their time ends at its own jump. The watcher finds those that go on for
 * long after it.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/in_flight/open_calls.h"

/* Set the first three members, and zero the rest. */
struct cuts {
    struct live_rows *live_rows;
    struct probes *probes;
    struct open_calls *open_calls;
    int64_t retry_at_ns, retry_wait_ns;
};

void cuts_make(struct cuts *cuts, const struct row_list *rows);
/* Gives the rows their exits back now and then, in case those have cooled down. */
void cuts_review(struct cuts *cuts);
