/* Each step calls handle() 100 times a millisecond, for as many milliseconds as its line says. */
#include "target.h"

enum {
    CALLS_A_MS = 100,
};

static int64_t calls;

PROBED int64_t handle(void)
{
    calls++;
    return target_spin(100);
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        int64_t due_ns = target_now_ns();

        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            for (int i = 0; i < CALLS_A_MS; i++)
                KEEP(handle());
            due_ns += MS;
            int64_t early_ns = due_ns - target_now_ns();
            if (early_ns > 0)
                target_sleep(early_ns);
        }
        target_tell("calls", calls);
    }
    return 0;
}
