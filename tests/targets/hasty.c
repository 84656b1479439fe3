/*
 * Does all of its work at once, so that a probe that comes late misses it.
 *
 *     hasty [STATUS [LINES]]
 *
 * With -DLOADS it then loads libm and calls cbrt() until its input ends. With -DSTARTS it is only a
 * launcher, which executes its arguments.
 */
#include "target.h"

#include <dlfcn.h>
#include <poll.h>

#ifdef STARTS
int main(int argc, char **argv)
{
    MUST(argc > 1 && execv(argv[1], argv + 1) == 0);
}
#else
PROBED void early(void)
{
    KEEP(getppid());
}

__attribute__((constructor)) static void before_main(void)
{
    early();
}

int main(int argc, char **argv)
{
    for (int call = 0; call < 6; call++)
        early();
    target_tell("euid", geteuid());
    for (long line = 1; argc > 2 && line <= strtol(argv[2], NULL, 10); line++)
        printf("\033[2J\033[Hnoise %ld\n", line);
    fflush(stdout);
    fputs("to stderr\n", stderr);
#ifdef LOADS
    double (*cube_root)(double) = (double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 5) == 0)
        KEEP((long)cube_root(27));
#endif
    return argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}
#endif
