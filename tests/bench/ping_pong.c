/* Two processes that hand a byte to and fro, as often as a step's line says. It tells the time. */
#include "tests/targets/target.h"

int main(void)
{
    int there[2];
    int back[2];
    char byte = 0;

    MUST(pipe(there) == 0 && pipe(back) == 0);
    if (fork() == 0) {
        close(there[1]);
        while (read(there[0], &byte, 1) == 1)
            MUST(write(back[1], &byte, 1) == 1);
        return 0;
    }
    for (const char *line = target_next(); line; line = target_next()) {
        int64_t start_ns = target_now_ns();
        for (long round = strtol(line, NULL, 10); round > 0; round--)
            MUST(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
        target_tell("took_ns", target_now_ns() - start_ns);
    }
    return 0;
}
