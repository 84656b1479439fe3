#include "collectors/survey/survey.h"

#include "base/clock.h"
#include "base/table.h"
#include "collectors/proc/task.h"

#include <pwd.h>
#include <time.h>
#include <unistd.h>

#define WATCH_NS (200 * NS_PER_MS)

struct first_look {
    pid_t pid;
    int64_t cpu_ns, at_ns;
};

static bool is_candidate(pid_t pid, struct task_stat *stat)
{
    return pid != getpid() && task_stat_read(pid, 0, stat) && !stat->is_kernel_thread &&
           !stat->ended;
}

static const char *read_command(struct arena *arena, pid_t pid, const char *name)
{
    char text[1024];
    size_t length = task_file_read(pid, 0, "cmdline", text, sizeof(text));
    return task_join_arguments(text, length) ? arena_strdup(arena, text) : name;
}

/* The owner of /proc/PID will not do: it is root for a process that has changed its user. */
static const char *read_user(struct arena *arena, struct table *users, pid_t pid)
{
    char text[2048];
    task_file_read(pid, 0, "status", text, sizeof(text));
    uint64_t number = 0;
    if (!task_status_number(text, "Uid", &number))
        return "";
    uid_t uid = (uid_t)number;
    char *name = table_get(users, uid);
    if (name)
        return name;
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(uid, &entry, text, sizeof(text), &found);
    name = found ? arena_strdup(arena, found->pw_name) : arena_printf(arena, "%u", uid);
    table_put(users, uid, name);
    return name;
}

static int compare_processes(const void *left, const void *right)
{
    const struct process_entry *a = left;
    const struct process_entry *b = right;
    if (a->cpu_share != b->cpu_share)
        return COMPARE(b->cpu_share, a->cpu_share);
    if (a->resident_bytes != b->resident_bytes)
        return COMPARE(b->resident_bytes, a->resident_bytes);
    return COMPARE(a->pid, b->pid);
}

static const struct process_list *look_again(const struct first_look *looks, size_t count)
{
    struct arena *arena = arena_create();
    struct table users = {0};
    VEC(struct process_entry) entries = {0};
    for (size_t i = 0; i < count; i++) {
        pid_t pid = looks[i].pid;
        struct task_stat stat;
        if (!is_candidate(pid, &stat))
            continue;
        const char *name = arena_strdup(arena, stat.name);
        struct process_entry entry = {
            .pid = pid,
            .parent_pid = stat.parent_pid,
            .threads = stat.threads,
            .name = name,
            .user = read_user(arena, &users, pid),
            .command = read_command(arena, pid, name),
            .cpu_share = (double)MAX(stat.cpu_ns - looks[i].cpu_ns, 0) /
                         (double)(clock_monotonic_ns() - looks[i].at_ns),
            .resident_bytes = stat.resident_bytes,
        };
        vec_push(&entries, entry);
    }
    vec_sort(&entries, compare_processes);

    struct process_list *list = arena_new(arena, struct process_list, 1);
    list->arena = arena;
    list->entries.items = arena_copy_vec(arena, &entries);
    list->entries.count = entries.count;
    vec_finish(&entries);
    table_finish(&users);
    return list;
}

const struct process_list *survey_processes(struct error *error)
{
    struct task_ids pids = {0};
    task_list(0, &pids);
    if (pids.count == 0) {
        error_fail(error, "cannot list processes: /proc is not mounted");
        return NULL;
    }
    VEC(struct first_look) looks = {0};
    vec_each(pid, &pids) {
        struct task_stat stat;
        if (is_candidate(*pid, &stat))
            vec_push(&looks, (struct first_look){*pid, stat.cpu_ns, clock_monotonic_ns()});
    }
    nanosleep(&(struct timespec){.tv_nsec = WATCH_NS}, NULL);
    const struct process_list *list = look_again(looks.items, looks.count);
    vec_finish(&looks);
    vec_finish(&pids);
    return list;
}
