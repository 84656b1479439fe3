/*
 * Each step calls strlen() and memcpy() 100 times. It speaks the protocol without stdio, which
 * would call them too. Built with -fno-builtin.
 */
#include "target.h"

int main(void)
{
    static const char ready[] = "ready\n";
    char copy[sizeof ready];
    char line[64];

    while (write(STDOUT_FILENO, ready, sizeof ready - 1) > 0 &&
           read(STDIN_FILENO, line, sizeof line) > 0) {
        for (int i = 0; i < 100; i++) {
            const char *text = ready;
            __asm__ volatile("" : "+r"(text));
            KEEP(memcpy(copy, text, strlen(text) + 1));
        }
    }
    return 0;
}
