#include "collectors/proc/task.h"

#include "base/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* As numbered in proc(5). */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
    STAT_RESIDENT_PAGES = 24,
    STAT_START_STACK = 28,
};

enum {
    FORKED_WITHOUT_EXEC_FLAG = 0x40,
    KERNEL_THREAD_FLAG = 0x00200000,
};

size_t task_file_read(pid_t pid, pid_t tid, const char *name, char *text, size_t capacity)
{
    char path[96];
    if (tid)
        snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, name);
    else
        snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    ssize_t length = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = read(fd, text, capacity - 1);
        length = MAX(length, 0);
        close(fd);
    }
    text[length] = '\0';
    return (size_t)length;
}

bool task_name_read(pid_t pid, pid_t tid, char *name, size_t capacity)
{
    size_t length = task_file_read(pid, tid, "comm", name, capacity);
    if (length && name[length - 1] == '\n')
        name[length - 1] = '\0';
    return length > 0;
}

size_t task_join_arguments(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\0')
            text[i] = ' ';
    while (length > 0 && text[length - 1] == ' ')
        text[--length] = '\0';
    return length;
}

bool task_status_number(const char *status, const char *key, uint64_t *number)
{
    char start[64];
    int length = snprintf(start, sizeof(start), "\n%s:", key);
    const char *line = strstr(status, start);
    if (line)
        *number = strtoull(line + length, NULL, 10);
    return line != NULL;
}

pid_t task_inner_id(pid_t pid, pid_t tid)
{
    char status[4096];
    task_file_read(pid, tid, "status", status, sizeof status);
    char *ids = strstr(status, "\nNSpid:");
    char *end = ids ? strchr(ids + 1, '\n') : NULL;
    if (!end)
        return 0;
    *end = '\0';
    const char *last = strrchr(ids, '\t');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static int64_t tick_ns(void)
{
    return NS_PER_S / sysconf(_SC_CLK_TCK);
}

bool task_stat_read(pid_t pid, pid_t tid, struct task_stat *stat)
{
    char text[1024];
    task_file_read(pid, tid, "stat", text, sizeof(text));
    /* The name may hold brackets and spaces of its own. */
    char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || strlen(name_end) < 3)
        return false;

    uint64_t fields[STAT_START_STACK + 1];
    char *next = name_end + 3;
    for (size_t i = STAT_PARENT; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(next, &next, 10);
    *stat = (struct task_stat){
        .state = name_end[2],
        .is_kernel_thread = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG,
        .has_executed = !(fields[STAT_FLAGS] & FORKED_WITHOUT_EXEC_FLAG),
        .ended = strchr("ZX", name_end[2]) && fields[STAT_THREADS] <= 1,
        .start_ticks = fields[STAT_START_TICKS],
        .parent_pid = (pid_t)fields[STAT_PARENT],
        .threads = (int)fields[STAT_THREADS],
        .cpu_ns = (int64_t)(fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS]) * tick_ns(),
        .resident_bytes = (int64_t)fields[STAT_RESIDENT_PAGES] * sysconf(_SC_PAGESIZE),
        .first_stack_pointer = fields[STAT_START_STACK],
    };
    snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(name_end - name - 1), name + 1);
    return true;
}

void task_list(pid_t pid, struct task_ids *ids)
{
    char path[32] = "/proc";
    if (pid)
        snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vec_push(ids, (pid_t)id);
    }
    closedir(folder);
}

/* Unlike the `exe` link, `statm` may be read by anyone. It has zeros once the thread has ended. */
static bool has_address_space(pid_t tid)
{
    char first[2];
    return task_file_read(tid, 0, "statm", first, sizeof first) && first[0] != '0';
}

pid_t task_live_thread(pid_t pid)
{
    if (has_address_space(pid))
        return pid;
    struct task_ids tids = {0};
    if (pid)
        task_list(pid, &tids);
    pid_t live = 0;
    for (size_t i = 0; !live && i < tids.count; i++)
        if (has_address_space(tids.items[i]))
            live = tids.items[i];
    vec_finish(&tids);
    return live;
}

size_t task_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

int64_t task_own_cpu_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t task_ticks_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)((now.tv_sec * NS_PER_S + now.tv_nsec) / tick_ns());
}

int64_t task_age_ns(pid_t pid)
{
    struct task_stat stat;
    return task_stat_read(pid, 0, &stat)
               ? (int64_t)(task_ticks_now() - stat.start_ticks) * tick_ns()
               : INT64_MAX;
}
