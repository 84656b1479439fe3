/* Reaching the memory of a running process. */
#include "collectors/symbols/space.h"

#include "base/file.h"
#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Unlike the `exe` link, `statm` may be read by anyone. It has zeros once the thread has ended. */
static bool has_address_space(pid_t tid)
{
    char path[64], first = '0';
    snprintf(path, sizeof path, "/proc/%d/statm", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_pages = read(fd, &first, 1) == 1 && first != '0';
    close(fd);
    return has_pages;
}

pid_t process_live_thread(pid_t pid)
{
    if (has_address_space(pid))
        return pid;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return 0;
    pid_t live = 0;
    for (struct dirent *entry; !live && (entry = readdir(threads));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && has_address_space(tid))
            live = tid;
    }
    closedir(threads);
    return live;
}

char *process_short_name(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", tid);
    char *name = file_read(path, 64, NULL, NULL);
    if (!name)
        return xstrdup("");
    name[strcspn(name, "\n")] = '\0';
    return name;
}

size_t process_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}
