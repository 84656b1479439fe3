#include "cli/process/children.h"

#include "base/clock.h"
#include "base/vec.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool is_changed(const char *variable, const char *const *changes)
{
    size_t length = strcspn(variable, "=");
    for (; *changes; changes++)
        if (strcspn(*changes, "=") == length && strncmp(*changes, variable, length) == 0)
            return true;
    return false;
}

char **child_environment(const char *const *changes)
{
    VEC(char *) variables = {0};
    for (char **variable = environ; *variable; variable++)
        if (!is_changed(*variable, changes))
            vec_push(&variables, *variable);
    for (; *changes; changes++)
        if (strchr(*changes, '='))
            vec_push(&variables, (char *)*changes);
    vec_push(&variables, NULL);
    return variables.items;
}

struct child_text child_describe_end(int wait_status)
{
    struct child_text end;
    const char *name = WIFSIGNALED(wait_status) ? sigabbrev_np(WTERMSIG(wait_status)) : NULL;
    if (name)
        snprintf(end.text, sizeof end.text, "was killed by SIG%s", name);
    else if (WIFSIGNALED(wait_status))
        snprintf(end.text, sizeof end.text, "was killed by signal %d", WTERMSIG(wait_status));
    else
        snprintf(end.text, sizeof end.text, "exited with status %d", WEXITSTATUS(wait_status));
    return end;
}

void child_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 2 * NS_PER_MS}, NULL);
}
