/*
 * Cutting a row's time short at its tail jump.
 *
 * Say rare() ends in `jmp hot`. Its calls return from hot(), so they are timed by probes at the
 * exits of hot(). Those fire for every other call of hot() too, which can cost more than the guard
 * allows. The row of rare() is then *cut*: every call is still counted, but its time ends at the
 * jump. The thread watcher finds the calls that go on for long after that.
 */
#pragma once

#include "collectors/attach/probes.h"
#include "collectors/in_flight/open_calls.h"

/* Set the members above the gap, and zero the rest. */
struct cuts {
    struct live_rows *live_rows;
    struct probes *probes;
    struct open_calls *open_calls;

    int64_t retry_at_ns, retry_wait_ns;
};

void cuts_make(struct cuts *cuts, const struct row_list *rows);
/* Gives the rows their exits back now and then, in case those have cooled down. */
void cuts_review(struct cuts *cuts);
