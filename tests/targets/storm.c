/* On "storm", one call of hot() stays open and calls hot() without pause until the next line. */
#include "target.h"

#include <poll.h>

PROBED void hot(bool outermost)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    while (outermost && poll(&input, 1, 0) == 0)
        for (int i = 0; i < 1000; i++)
            hot(false);
    KEEP(outermost);
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next())
        if (target_asks(line, "storm"))
            hot(true);
    return 0;
}
