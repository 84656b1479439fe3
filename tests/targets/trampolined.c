/*
 * Calls that the planner gives the return trampoline. On each line, main() calls outer(), which
 * calls spin(), which goes on until the first byte of the file that the line names is not 0.
 */
#include "target.h"

#include <fcntl.h>
#include <sys/mman.h>

PROBED long spin(const volatile char *release)
{
    long laps = 0;
    if (!release)
        return -1;
    while (!*release)
        laps++;
    return laps;
}

PROBED long outer(const volatile char *release)
{
    return release ? spin(release) + 1 : 0;
}

int main(void)
{
    for (const char *line = target_next(); line; line = target_next()) {
        const char *release = mmap(NULL, 1, PROT_READ, MAP_SHARED, open(line, O_RDONLY), 0);
        MUST(release != MAP_FAILED);
        KEEP(outer(release));
    }
    return 0;
}
