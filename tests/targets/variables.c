/* Lines at whose first instruction the debug information shows other variables than the line's.
 * Each step passes the joined line twice, and the others once. */
#include "target.h"

static volatile int given = 7, sink;

INLINED int callee(int number)
{
    sink = number;
    sink = getppid();
    return number; /* LINE: last */
}

PROBED static void caller(int number)
{
    int result = callee(number + 100); /* LINE: call */
    sink = result + number;
}

PROBED static void assigner(int number)
{
    sink = number;
    number = 42; /* LINE: assignment */
    sink = number;
}

/* GCC's marker for its last line is where a jump and the store meet, and may be meant for either.
 */
PROBED static int joiner(int number, int *highest)
{
    int result = getppid();
    if (*highest < number)
        *highest = number;
    return result; /* LINE: join */
}

int main(void)
{
    while (target_next()) {
        caller(given);
        assigner(given);
        int highest = 0;
        sink = joiner(given, &highest);
        sink = joiner(given, &highest);
    }
    return 0;
}
