#include "cli/launch/program.h"

#include "base/text.h"
#include "cli/launch/habits.h"
#include "cli/process/census.h"
#include "collectors/assembly/method_match.h"
#include "collectors/runtimes/monitors.h"
#include "collectors/symbols/match.h"

#include <string.h>
#include <unistd.h>

static bool matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (text_glob(*patterns, name))
            return true;
    return false;
}

bool program_is_wrapper(pid_t pid)
{
    static const char *const wrappers[] = {
        "sh",      "ash",     "bash",    "dash",      "ksh*",    "mksh",    "zsh",
        "fish",    "busybox", "chroot",  "chrt",      "env",     "flock",   "ionice",
        "nice",    "nohup",   "nsenter", "numactl",   "prlimit", "runuser", "setarch",
        "setpriv", "setsid",  "stdbuf",  "su",        "sudo",    "taskset", "time",
        "timeout", "unshare", "xargs",   "ld-linux*", NULL,
    };
    struct arena *arena = arena_create();
    struct process_facts process;
    const char *slash =
        process_describe(&process, pid, arena) ? strrchr(process.executable, '/') : NULL;
    bool is_wrapper = slash && matches_any(slash + 1, wrappers);
    arena_release(arena);
    return is_wrapper;
}

bool program_may_get_more_code(pid_t pid)
{
    struct image_cache *cache = image_cache_create();
    image_cache_stay_local(cache);
    struct space *space = space_read(cache, pid, NULL);
    unsigned habits = 0;
    if (space && space->module_count) {
        struct image *image = space->modules[0].image;
        /* A static glibc has dlopen linked in for its own use, so for that only an import counts.
         */
        habits = (habits_of_program(image) & HABIT_EXECUTES) |
                 (habits_of_imports(image_fd(image)) & HABIT_LOADS_LIBRARIES);
    }
    space_release(space);
    image_cache_destroy(cache);
    return habits != 0;
}

struct check {
    struct image_cache *cache;
    struct space *space;
    pid_t pid;
    struct error *error;
    enum program_match worst;
    bool has_methods; /* which always come later, so that is not worth a warning */
};

/* Not the executable: a launcher may make way for a program of its own name. */
static bool names_loaded_library(const struct check *check, const struct probe *probe)
{
    if (!probe->module || strpbrk(probe->module, "*?"))
        return false;
    char anything[] = "*";
    const struct probe all = {
        .text = anything, .module = probe->module, .pattern = anything, .symbols_only = true};
    struct matches matches = {0};
    bool loaded = probe_resolve(&all, check->cache, check->space, check->pid, &matches, NULL) &&
                  matches.items[0].image != check->space->modules[0].image;
    matches_finish(&matches);
    return loaded;
}

/* The launcher of a .NET program has that program's settings beside it. */
static bool starts_dotnet(const struct space *space)
{
    struct image *image = space->modules[0].image;
    char *settings = xprintf("%s.runtimeconfig.json", image_path(image));
    bool is_launcher = strcmp(image_name(image), "dotnet") == 0 || access(settings, F_OK) == 0;
    free(settings);
    return is_launcher;
}

static void check_probe(struct check *check, const char *text)
{
    struct probe probe;
    if (check->worst == MATCH_NEVER || monitors_take(text) || !probe_parse(&probe, text, NULL))
        return;
    struct matches matches = {0};
    if (probe_looks_managed(&probe) && starts_dotnet(check->space)) {
        check->has_methods = true;
    } else if (!probe_resolve(&probe, check->cache, check->space, check->pid, &matches, NULL)) {
        enum program_match match = names_loaded_library(check, &probe) ? MATCH_NEVER : MATCH_LATER;
        if (match > check->worst) {
            check->worst = match;
            probe_resolve(&probe, check->cache, check->space, check->pid, &matches, check->error);
        }
    }
    matches_finish(&matches);
    probe_finish(&probe);
}

enum program_match program_check_probes(pid_t pid, const struct selection *selection,
                                        struct error *error)
{
    struct check check = {.cache = image_cache_create(), .pid = pid, .error = error};
    check.space = space_read(check.cache, pid, error);
    check.worst = check.space ? MATCH_NOW : MATCH_NEVER;
    vec_each(rule, &selection->probes)
        if (!rule->optional && !rule->implied)
            check_probe(&check, rule->probe);
    vec_each(span, &selection->spans)
        vec_each(point, &span->points)
            if (!point->optional)
                check_probe(&check, point->probe);
    space_release(check.space);
    image_cache_destroy(check.cache);
    if (check.worst == MATCH_NOW && check.has_methods)
        return MATCH_LATER;
    if (check.worst != MATCH_LATER)
        return check.worst;
    return program_may_get_more_code(pid) ? MATCH_LATER : MATCH_NEVER;
}
