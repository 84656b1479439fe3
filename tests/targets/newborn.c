/* "fork N" and "exec N" start N children, each of which hangs in its first call of serve(). With
 * "linger N", the children live on inside spawn(), which their parent called. */
#include "target.h"

#include <signal.h>
#include <sys/prctl.h>

PROBED void serve(void)
{
    for (;;)
        pause();
}

PROBED pid_t spawn(bool lingers)
{
    pid_t pid = fork();

    MUST(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pid == 0 && lingers)
        for (;;)
            pause();
    return pid;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        serve();
    for (const char *line = target_next(); line; line = target_next()) {
        for (long child = 0; child < target_number(line); child++) {
            if (spawn(target_asks(line, "linger")) != 0)
                continue;
            if (target_asks(line, "exec"))
                execl(argv[0], argv[0], "serve", NULL);
            serve();
        }
    }
    return 0;
}
