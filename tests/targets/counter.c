/* The plainest target: each step calls work() as often as its line says, or 100 times. */
#include "target.h"

PROBED uint64_t work(uint64_t state)
{
    for (int round = 0; round < 8; round++) {
        state = state * 6364136223846793005U + 1;
        KEEP(state);
    }
    return state;
}

PROBED void never_called(void)
{
    puts("called after all");
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        long asked = strtol(line, NULL, 10);
        long calls = asked > 0 ? asked : 100;
        uint64_t state = 1;

        for (long call = 0; call < calls; call++)
            state = work(state);
        target_tell("calls", calls);
        target_tell("result", (int64_t)state);
    }
    return 0;
}
