#include "cli/process/target.h"

#include "cli/common/message.h"
#include "cli/common/suggest.h"
#include "cli/process/census.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    KERNEL_NAME_LENGTH = 15,
    MOST_LISTED = 10,
};

struct candidates VEC_OF(const struct process_facts *);

static void add_once(struct pids *pids, pid_t pid)
{
    vec_each(known, pids)
        if (*known == pid)
            return;
    vec_push(pids, pid);
}

static bool resolve_id(long id, struct pids *pids, struct error *error)
{
    struct arena *arena = arena_create();
    struct process_facts process;
    bool found = id <= INT_MAX && process_describe(&process, (pid_t)id, arena);
    arena_release(arena);
    if (!found)
        return error_fail(error, "no such process: %ld", id);
    if (process.ended)
        return error_fail(error, "process %ld has exited, and is only waiting to be reaped", id);
    if (process.pid == getpid())
        return error_fail(error, "process %ld is perfdash itself", id);
    add_once(pids, process.pid);
    return true;
}

/* Spaces count as commas, for "$(pidof NAME)". */
static bool resolve_ids(const char *text, struct pids *pids, struct error *error)
{
    const char *next = text + strspn(text, ", \n");
    if (!*next)
        return error_usage(error, "the target is empty; give a pid or a process name");
    while (*next) {
        char *end;
        if (!resolve_id(strtol(next, &end, 10), pids, error))
            return false;
        next = end + strspn(end, ", \n");
    }
    return true;
}

static bool has_name(const struct process_facts *process, const void *context)
{
    const char *name = context;
    if (strchr(name, '/'))
        return strcmp(process->executable, name) == 0 || strcmp(process->name, name) == 0;
    if (strcmp(process->name, name) == 0 || strcmp(basename(process->executable), name) == 0 ||
        strcmp(basename(process->program), name) == 0)
        return true;
    /* The kernel cuts the name short; a script's whole name is only among its arguments. */
    return strlen(process->name) == KERNEL_NAME_LENGTH &&
           strncmp(process->name, name, KERNEL_NAME_LENGTH) == 0 && strstr(process->command, name);
}

static bool fail_unknown(const struct census *census, const char *name, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    vec_each(process, &census->all)
        if (*process->program)
            suggestion_consider(&nearest, process->name);
    if (nearest.best)
        return error_fail(error, "no such process: '%s'; did you mean '%s'?", name, nearest.best);
    if (strchr(name, '/') && access(name, X_OK) == 0)
        return error_fail(error, "no such process: nothing runs %s; 'perfdash run -- %s' starts it",
                          name, name);
    return error_fail(error, "no such process: '%s'; 'perfdash attach' alone lists the processes",
                      name);
}

static bool fail_ambiguous(const struct candidates *eldest, const char *name, struct error *error)
{
    char list[MOST_LISTED * 80] = "";
    size_t used = 0;
    for (size_t i = 0; i < MIN(eldest->count, MOST_LISTED); i++)
        used +=
            (size_t)snprintf(list + used, sizeof list - used, "%s%d (%.50s)", i ? ", " : "",
                             eldest->items[i]->pid, message_name(eldest->items[i]->command).text);
    return error_fail(
        error, "'%s' matches %zu unrelated processes; give a pid, or pids with commas:\n%s%s", name,
        eldest->count, list, eldest->count > MOST_LISTED ? ", ..." : "");
}

static bool resolve_name(const char *typed, struct pids *pids, struct error *error)
{
    char *path = strchr(typed, '/') ? realpath(typed, NULL) : NULL;
    const char *name = path ? path : typed;
    struct census census;
    census_take(&census);
    struct candidates eldest = {0};
    vec_each(process, &census.all)
        if (has_name(process, name) && !census_find_ancestor(&census, process, has_name, name))
            vec_push(&eldest, process);

    bool found = eldest.count == 1;
    if (found)
        add_once(pids, eldest.items[0]->pid);
    else if (eldest.count == 0)
        fail_unknown(&census, typed, error);
    else
        fail_ambiguous(&eldest, typed, error);
    vec_finish(&eldest);
    census_finish(&census);
    free(path);
    return found;
}

bool target_resolve(const char *text, struct pids *pids, struct error *error)
{
    if (text[strspn(text, "0123456789, \n")] == '\0')
        return resolve_ids(text, pids, error);
    return resolve_name(text, pids, error);
}
