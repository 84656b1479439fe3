#include "cli/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_STACK = 28,
};

enum {
    FLAG_FORKED_WITHOUT_EXEC = 0x40
};

/* The start of a file, with a NUL after it. Returns its length: 0 if it cannot be read. */
static size_t read_start(pid_t pid, const char *file, char *buffer, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, buffer, size - 1);
    if (fd >= 0)
        close(fd);
    size_t length = got > 0 ? (size_t)got : 0;
    buffer[length] = '\0';
    return length;
}

static bool read_status(struct process *process, pid_t id)
{
    char text[1024];
    read_start(id, "status", text, sizeof text);
    const char *group = strstr(text, "\nTgid:");
    const char *user = strstr(text, "\nUid:");
    if (!group || !user)
        return false;
    process->pid = (pid_t)strtol(group + strlen("\nTgid:"), NULL, 10);
    process->uid = (uid_t)strtoul(user + strlen("\nUid:"), NULL, 10);
    return true;
}

static bool read_stat(struct process *process, struct arena *arena)
{
    char text[1024];
    read_start(process->pid, "stat", text, sizeof text);
    char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');
    if (!name || !rest || rest < name)
        return false;
    process->name = arena_strndup(arena, name + 1, (size_t)(rest - name - 1));

    const char *fields[STAT_STACK + 1];
    char *position = NULL;
    for (int i = STAT_STATE; i <= STAT_STACK; i++) {
        fields[i] = strtok_r(i == STAT_STATE ? rest + 1 : NULL, " ", &position);
        if (!fields[i])
            return false;
    }
    process->parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10);
    process->start_ticks = strtoull(fields[STAT_START], NULL, 10);
    process->stack_address = strtoull(fields[STAT_STACK], NULL, 10);
    process->has_executed = !(strtoul(fields[STAT_FLAGS], NULL, 10) & FLAG_FORKED_WITHOUT_EXEC);
    /* A process whose main thread has ended shows as a zombie while the others run on. */
    process->ended =
        strchr("ZX", fields[STAT_STATE][0]) && strtol(fields[STAT_THREADS], NULL, 10) <= 1;
    return true;
}

static void read_command(struct process *process, struct arena *arena)
{
    char text[4096];
    size_t length = read_start(process->pid, "cmdline", text, sizeof text);
    process->program = arena_strdup(arena, text);
    while (length > 0 && (text[length - 1] == '\0' || text[length - 1] == ' '))
        length--;
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\0')
            text[i] = ' ';
    process->command = arena_strndup(arena, text, length);
}

static void read_executable(struct process *process, struct arena *arena)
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

bool process_describe(struct process *process, pid_t id, struct arena *arena)
{
    *process = (struct process){0};
    if (!read_status(process, id) || !read_stat(process, arena))
        return false;
    read_command(process, arena);
    read_executable(process, arena);
    return true;
}

static int compare_pids(const void *a, const void *b)
{
    return COMPARE(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

/* sudo may run us under a second copy of itself, which holds the terminal. */
static pid_t next_launcher(pid_t pid, struct arena *arena)
{
    struct process process;
    if (!process_describe(&process, pid, arena) ||
        !process_describe(&process, process.parent, arena))
        return 0;
    return strcmp(process.name, "sudo") == 0 ? process.pid : 0;
}

void processes_scan(struct processes *processes)
{
    *processes = (struct processes){.arena = arena_create()};
    pid_t self = getpid();
    pid_t sudo = next_launcher(self, processes->arena);
    pid_t outer_sudo = next_launcher(sudo, processes->arena);

    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process process;
        if (pid > 0 && pid != self && pid != sudo && pid != outer_sudo &&
            process_describe(&process, pid, processes->arena) && !process.ended)
            vec_push(&processes->all, process);
    }
    closedir(folder);
    vec_sort(&processes->all, compare_pids);
}

void processes_finish(struct processes *processes)
{
    vec_finish(&processes->all);
    arena_release(processes->arena);
}

const struct process *processes_find(const struct processes *processes, pid_t pid)
{
    if (processes->all.count == 0)
        return NULL;
    const struct process key = {.pid = pid};
    return bsearch(&key, processes->all.items, processes->all.count, sizeof key, compare_pids);
}

const struct process *processes_find_ancestor(const struct processes *processes,
                                              const struct process *process,
                                              bool (*accept)(const struct process *, const void *),
                                              const void *context)
{
    /* A scan is not atomic, so a reused pid could close a loop. */
    for (size_t steps = 0; steps < processes->all.count; steps++) {
        process = processes_find(processes, process->parent);
        if (!process || accept(process, context))
            return process;
    }
    return NULL;
}
