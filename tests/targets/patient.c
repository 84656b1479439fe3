/* Each step makes one call, which returns when the next line arrives. */
#include "target.h"

PROBED void wait_for_a_line(void)
{
    char byte = 0;

    puts("waiting");
    fflush(stdout);
    while (byte != '\n')
        MUST(read(STDIN_FILENO, &byte, 1) == 1);
}

int main(void)
{
    while (target_next())
        wait_for_a_line();
    return 0;
}
