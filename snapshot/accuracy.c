#include "snapshot/accuracy.h"

#include <stddef.h>

enum accuracy accuracy_of_bound(bool at_least)
{
    return at_least ? ACCURACY_AT_LEAST : ACCURACY_EXACT;
}

enum accuracy accuracy_worst(enum accuracy a, enum accuracy b)
{
    if (a == ACCURACY_EXACT)
        return b;
    return b == ACCURACY_EXACT || a == b ? a : ACCURACY_ESTIMATED;
}

const char *const accuracy_names[] = {"exact", "estimated", "at_least", NULL};

const char *accuracy_mark(enum accuracy accuracy)
{
    static const char *const marks[] = {
        [ACCURACY_EXACT] = "", [ACCURACY_ESTIMATED] = "~", [ACCURACY_AT_LEAST] = ">="};
    return marks[accuracy];
}
