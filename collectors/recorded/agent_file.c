#include "collectors/recorded/agent_file.h"

#include "collectors/proc/task.h"
#include "collectors/symbols/elf_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

struct errand {
    const struct agent_file *file;
    struct bytes content; /* empty to remove it */
    bool is_done;
};

/* These system calls change only the calling thread, unlike the C library's. */
static bool become(uid_t user, gid_t group)
{
    if (geteuid() == user)
        return true;
    syscall(SYS_setgroups, 0, NULL);
    syscall(SYS_setfsgid, group);
    syscall(SYS_setfsuid, user);
    return (uid_t)syscall(SYS_setfsuid, -1) == user;
}

static void *run_errand(void *context)
{
    struct errand *errand = context;
    const struct agent_file *file = errand->file;
    const char *name = basename(file->path);
    if (!become(file->user, file->group))
        return NULL;
    int fd = errand->content.size
                 ? openat(file->folder_fd, name,
                          O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0400)
                 : -1;
    errand->is_done = fd >= 0 && write(fd, errand->content.data, errand->content.size) ==
                                     (ssize_t)errand->content.size;
    if (fd >= 0)
        close(fd);
    if (!errand->is_done && (fd >= 0 || !errand->content.size))
        unlinkat(file->folder_fd, name, 0);
    return NULL;
}

/* On a thread that ends, so that nothing has to be given back. */
static bool do_as_user(const struct agent_file *file, struct bytes content)
{
    struct errand errand = {file, content, false};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_errand, &errand) == 0)
        pthread_join(thread, NULL);
    return errand.is_done;
}

static bool is_in_container(pid_t pid)
{
    char path[32];
    struct stat own, other;
    snprintf(path, sizeof path, "/proc/%d/root", pid);
    return stat("/", &own) == 0 && stat(path, &other) == 0 &&
           (own.st_dev != other.st_dev || own.st_ino != other.st_ino);
}

/* Whoever could swap the file would run code as the target. A container's volumes are often open to
 * all, but only its own processes see them. */
static bool is_fit(const struct agent_file *file, pid_t pid)
{
    struct stat status;
    struct statvfs system;
    if (fstat(file->folder_fd, &status) != 0 || fstatvfs(file->folder_fd, &system) != 0 ||
        system.f_flag & ST_NOEXEC)
        return false;
    bool is_guarded = (status.st_uid == 0 || status.st_uid == file->user) &&
                      (status.st_mode & S_ISVTX || !(status.st_mode & (S_IWGRP | S_IWOTH)));
    return is_guarded || is_in_container(pid);
}

static bool try_folder(struct agent_file *file, pid_t pid, const char *folder, struct bytes content)
{
    char root[32];
    uint64_t random = 0;
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    if (!folder || folder[0] != '/' || getrandom(&random, sizeof random, 0) < 0 ||
        (file->folder_fd = locate_file(root, folder)) < 0)
        return false;
    file->path = xprintf("%s/perfdash-agent-%016" PRIx64 ".so", folder, random);
    if (is_fit(file, pid) && do_as_user(file, content))
        return true;
    close(file->folder_fd);
    free(file->path);
    return false;
}

bool agent_file_create(struct agent_file *file, pid_t pid, const char *folder, struct bytes content,
                       struct error *error)
{
    char status[4096];
    uint64_t user = 0, group = 0;
    task_file_read(pid, 0, "status", status, sizeof status);
    if (!task_status_number(status, "Uid", &user) || !task_status_number(status, "Gid", &group))
        return error_fail(error, "process %d has ended", pid);
    *file = (struct agent_file){.user = (uid_t)user, .group = (gid_t)group};
    const char *const folders[] = {folder, "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (try_folder(file, pid, folders[i], content))
            return true;
    return error_fail(
        error,
        "process %d has no temporary folder from which it could load the agent: one "
        "that it can write to, that is not mounted noexec, and in which others cannot "
        "replace files. Start it with TMPDIR set to such a folder",
        pid);
}

void agent_file_remove(struct agent_file *file)
{
    do_as_user(file, (struct bytes){0});
    close(file->folder_fd);
    free(file->path);
}
