#include "cli/process/census.h"

#include "collectors/proc/task.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool read_status(struct process_facts *process, pid_t id)
{
    char text[1024];
    uint64_t group = 0;
    uint64_t user = 0;
    task_file_read(id, 0, "status", text, sizeof text);
    if (!task_status_number(text, "Tgid", &group) || !task_status_number(text, "Uid", &user))
        return false;
    process->pid = (pid_t)group;
    process->uid = (uid_t)user;
    return true;
}

static bool read_stat(struct process_facts *process, struct arena *arena)
{
    struct task_stat stat;
    if (!task_stat_read(process->pid, 0, &stat))
        return false;
    process->name = arena_strdup(arena, stat.name);
    process->parent = stat.parent_pid;
    process->start_ticks = stat.start_ticks;
    process->stack_address = stat.first_stack_pointer;
    process->has_executed = stat.has_executed;
    process->ended = stat.ended;
    return true;
}

static void read_command(struct process_facts *process, struct arena *arena)
{
    char text[4096];
    size_t length = task_file_read(process->pid, 0, "cmdline", text, sizeof text);
    process->program = arena_strdup(arena, text);
    task_join_arguments(text, length);
    process->command = arena_strdup(arena, text);
}

static void read_executable(struct process_facts *process, struct arena *arena)
{
    static const char deleted[] = " (deleted)";
    char link[64];
    char path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
    ssize_t got = readlink(link, path, sizeof path);
    size_t length = got > 0 ? (size_t)got : 0;
    size_t suffix = strlen(deleted);
    if (length > suffix && memcmp(path + length - suffix, deleted, suffix) == 0)
        length -= suffix;
    process->executable = length ? arena_strndup(arena, path, length) : "";
}

bool process_describe(struct process_facts *process, pid_t id, struct arena *arena)
{
    *process = (struct process_facts){0};
    if (!read_status(process, id) || !read_stat(process, arena))
        return false;
    read_command(process, arena);
    read_executable(process, arena);
    return true;
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE(((const struct process_facts *)a)->pid, ((const struct process_facts *)b)->pid);
}

/* sudo may run us under a second copy of itself, which holds the terminal. */
static pid_t next_launcher(pid_t pid, struct arena *arena)
{
    struct process_facts process;
    if (!process_describe(&process, pid, arena) ||
        !process_describe(&process, process.parent, arena))
        return 0;
    return strcmp(process.name, "sudo") == 0 ? process.pid : 0;
}

void census_take(struct census *census)
{
    *census = (struct census){.arena = arena_create()};
    pid_t self = getpid();
    pid_t sudo = next_launcher(self, census->arena);
    pid_t outer_sudo = next_launcher(sudo, census->arena);

    struct task_ids pids = {0};
    task_list(0, &pids);
    vec_each(pid, &pids) {
        struct process_facts process;
        if (*pid != self && *pid != sudo && *pid != outer_sudo &&
            process_describe(&process, *pid, census->arena) && !process.ended)
            vec_push(&census->all, process);
    }
    vec_finish(&pids);
    vec_sort(&census->all, compare_pids);
}

void census_finish(struct census *census)
{
    vec_finish(&census->all);
    arena_release(census->arena);
}

static const struct process_facts *find_pid(const struct census *census, pid_t pid)
{
    if (census->all.count == 0)
        return NULL;
    const struct process_facts key = {.pid = pid};
    return bsearch(&key, census->all.items, census->all.count, sizeof key, compare_pids);
}

const struct process_facts *
census_find_ancestor(const struct census *census, const struct process_facts *process,
                     bool (*accept)(const struct process_facts *, const void *),
                     const void *context)
{
    /* A scan is not atomic, so a reused pid could close a loop. */
    for (size_t steps = 0; steps < census->all.count; steps++) {
        process = find_pid(census, process->parent);
        if (!process || accept(process, context))
            return process;
    }
    return NULL;
}
