#include "collectors/recorded/agent_link.h"

#include "base/clock.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    REPLY_LIMIT_S = 30 /* probing tens of thousands of methods at once takes seconds */
};

/* Descriptors in the target. */
struct address {
    int memory, door;
    long version;
};

static bool find(pid_t pid, struct address *address)
{
    static const char prefix[] = "/memfd:" AGENT_MEMORY_NAME ":";
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    bool is_found = false;
    for (struct dirent *entry; folder && !is_found && (entry = readdir(folder));) {
        char name[96] = {0}, *end = NULL;
        is_found = readlinkat(dirfd(folder), entry->d_name, name, sizeof name - 2) > 0 &&
                   strncmp(name, prefix, strlen(prefix)) == 0;
        if (!is_found)
            continue;
        address->memory = (int)strtol(entry->d_name, NULL, 10);
        address->version = strtol(name + strlen(prefix), &end, 10);
        address->door = (int)strtol(end + 1, NULL, 10);
    }
    if (folder)
        closedir(folder);
    return is_found;
}

bool agent_is_in(pid_t pid)
{
    return find(pid, &(struct address){0});
}

/* Only a sealed file in ordinary memory can be read without risk of a bus error. */
static bool map_memory(struct agent_link *link, int fd)
{
    struct stat status;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0 ||
        fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC ||
        (size_t)status.st_size != link->shared_bytes)
        return false;
    void *shared = mmap(NULL, link->shared_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return false;
    madvise(shared, link->shared_bytes, MADV_DONTFORK);
    madvise(shared, link->shared_bytes, MADV_DONTDUMP);
    madvise(shared, link->shared_bytes, MADV_NOHUGEPAGE);
    link->shared = shared;
    return true;
}

/* perfdash's credentials go with what it sends, so it sends only to a socket pair that the target
 * has made, and not to whatever service the target has connected that descriptor to. */
static bool is_door(pid_t pid, int fd)
{
    struct ucred peer = {0};
    struct sockaddr name = {0};
    socklen_t peer_size = sizeof peer, name_size = sizeof name;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 && peer.pid == pid &&
           getpeername(fd, &name, &name_size) == 0 && name.sa_family == AF_UNIX &&
           name_size == sizeof name.sa_family;
}

static bool knock(struct agent_link *link, int door)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    link->fd = ends[0];
    const struct timeval limit = {.tv_sec = REPLY_LIMIT_S};
    setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    const int sent[] = {ends[1], link->wake_fd};
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof sent)];
    } control = {.header = {CMSG_LEN(sizeof sent), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), sent, sizeof sent);
    const struct msghdr message = {
        .msg_iov = &(struct iovec){&(char){0}, 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    bool ok = sendmsg(door, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
    close(ends[1]);
    return ok;
}

static bool break_off(struct agent_link *link, struct error *error)
{
    bool is_late = errno == EAGAIN;
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
    return is_late ? error_fail(error,
                                "the agent in process %d has not answered for %d s: is the "
                                "process stopped?",
                                link->pid, REPLY_LIMIT_S)
                   : error_fail(error, "the agent in process %d has gone", link->pid);
}

static bool transfer(struct agent_link *link, void *bytes, size_t size, bool sends,
                     struct error *error)
{
    int64_t limit_ns = clock_monotonic_ns() + 2 * NS_PER_S * REPLY_LIMIT_S;
    for (char *next = bytes; size;) {
        errno = 0;
        ssize_t done =
            sends ? send(link->fd, next, size, MSG_NOSIGNAL) : recv(link->fd, next, size, 0);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0 || ((size_t)done < size && clock_monotonic_ns() > limit_ns))
            return break_off(link, error);
        next += done;
        size -= (size_t)done;
    }
    return true;
}

static bool greet(struct agent_link *link, struct error *error)
{
    int64_t before_ns = clock_monotonic_ns();
    if (!transfer(link, &link->greeting, sizeof link->greeting, false, error))
        return false;
    int64_t after_ns = clock_monotonic_ns();
    int64_t told_ns = (int64_t)(link->greeting.now_ns & INT64_MAX / 2);
    if (told_ns < before_ns - NS_PER_S / 2 || told_ns > after_ns)
        link->clock_offset_ns = after_ns - told_ns;
    return link->greeting.session ||
           error_fail(error,
                      "another perfdash is timing the methods of process %d, and its agent serves "
                      "one at a time. End that one first",
                      link->pid);
}

static bool connect_to(struct agent_link *link, struct address address, struct error *error)
{
    int process = (int)syscall(SYS_pidfd_open, link->pid, 0);
    int memory = (int)syscall(SYS_pidfd_getfd, process, address.memory, 0);
    int door = memory < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, address.door, 0);
    bool ok =
        door >= 0 ||
        error_system(error, errno,
                     "cannot reach the agent in process %d, which takes the right to ptrace it",
                     link->pid);
    ok = ok && ((is_door(link->pid, door) && map_memory(link, memory) && knock(link, door)) ||
                error_fail(error, "the agent in process %d is not as perfdash left it", link->pid));
    const int fds[] = {process, memory, door};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return ok && greet(link, error);
}

struct agent_link *agent_link_open(pid_t pid, size_t shared_bytes, struct error *error)
{
    struct address address;
    if (!find(pid, &address)) {
        error_fail(error, "the agent cannot be found in process %d", pid);
        return NULL;
    }
    if (address.version != AGENT_VERSION) {
        error_fail(error,
                   "process %d has version %ld of the agent, which cannot be unloaded, and this "
                   "perfdash needs version %d. Use the perfdash that loaded it, or restart it",
                   pid, address.version, AGENT_VERSION);
        return NULL;
    }
    struct agent_link *link = xcalloc(1, sizeof *link);
    *link = (struct agent_link){pid, -1, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .shared_bytes = shared_bytes};
    if (connect_to(link, address, error))
        return link;
    agent_link_close(link);
    return NULL;
}

void agent_link_close(struct agent_link *link)
{
    if (!link)
        return;
    if (link->fd >= 0)
        close(link->fd);
    close(link->wake_fd);
    if (link->shared)
        munmap(link->shared, link->shared_bytes);
    free(link);
}

bool agent_link_request(struct agent_link *link, uint32_t kind, struct bytes payload,
                        struct agent_reply *reply, struct error *error)
{
    struct agent_request request = {kind, (uint32_t)payload.size};
    return transfer(link, &request, sizeof request, true, error) &&
           transfer(link, (void *)payload.data, payload.size, true, error) &&
           transfer(link, reply, sizeof *reply, false, error);
}
