#include "collectors/survey/waits.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* A wait for more descriptors than this is an event loop's. */
    MOST_DESCRIPTORS = 16,
    /* The kernel holds an epoll's lock while it lists it, so a large one must not be asked for. */
    MOST_OPEN_FILES = 1024,
    /* In /proc/PID/syscall: the number, six arguments, the stack pointer and the address. */
    SYSCALL_WORDS = 9,
};

struct blocked_call {
    struct wait_reader *reader;
    pid_t pid, tid;
    long number;
    uint64_t arguments[SYSCALL_WORDS - 1];
};

void wait_reader_finish(struct wait_reader *reader)
{
    sockets_finish(&reader->sockets);
    table_finish(&reader->epolls);
}

static enum wait_kind wait_to_read(const struct blocked_call *call, int fd)
{
    static const char socket[] = "socket:[";
    char path[64];
    char link[64] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", call->tid, fd);
    if (readlink(path, link, sizeof link - 1) < 0)
        return WAIT_UNSURE;
    if (fd == STDIN_FILENO || strncmp(link, "/dev/pts/", strlen("/dev/pts/")) == 0)
        return WAIT_FOR_WORK;
    if (strncmp(link, socket, strlen(socket)) != 0)
        return WAIT_UNSURE;
    uint64_t inode = strtoull(link + strlen(socket), NULL, 10);
    enum socket_role role = sockets_role(&call->reader->sockets, call->tid, fd, inode);
    if (role == SOCKET_UNKNOWN)
        return WAIT_UNSURE;
    return role == SOCKET_SERVING ? WAIT_FOR_WORK : WAIT_FOR_REPLY;
}

static enum wait_kind wait_in_poll(const struct blocked_call *call)
{
    struct pollfd fds[MOST_DESCRIPTORS];
    uint32_t count = (uint32_t)call->arguments[1];
    if (count == 0 || count > MOST_DESCRIPTORS)
        return count ? WAIT_FOR_WORK : WAIT_SLEEP;
    size_t size = task_memory_read(call->tid, call->arguments[0], fds, count * sizeof *fds);
    enum wait_kind kind = WAIT_UNSURE;
    for (size_t i = 0; i < size / sizeof *fds; i++) {
        enum wait_kind one = fds[i].events & POLLOUT ? WAIT_HELD_UP : wait_to_read(call, fds[i].fd);
        kind = MAX(kind, one);
    }
    return kind;
}

static enum wait_kind wait_in_select(const struct blocked_call *call)
{
    uint32_t limit = MIN((uint32_t)call->arguments[0], (uint32_t)FD_SETSIZE);
    if (limit == 0 || !call->arguments[1])
        return limit && call->arguments[2] ? WAIT_HELD_UP : WAIT_SLEEP;
    uint8_t bits[FD_SETSIZE / 8] = {0};
    task_memory_read(call->tid, call->arguments[1], bits, (limit + 7) / 8);
    enum wait_kind kind = WAIT_UNSURE;
    int count = 0;
    for (uint32_t fd = 0; fd < limit && kind != WAIT_FOR_WORK; fd++) {
        if (!(bits[fd / 8] >> fd % 8 & 1))
            continue;
        enum wait_kind one =
            ++count > MOST_DESCRIPTORS ? WAIT_FOR_WORK : wait_to_read(call, (int)fd);
        kind = MAX(kind, one);
    }
    return kind;
}

/* Some servers wait for their locks in an epoll of its own, which has no client in it. */
static enum wait_kind read_epoll(const struct blocked_call *call)
{
    static const char key[] = "tfd:";
    char text[4096];
    uint64_t open_files = 0;
    task_file_read(call->pid, call->tid, "status", text, sizeof text);
    if (!task_status_number(text, "FDSize", &open_files) || open_files > MOST_OPEN_FILES)
        return WAIT_FOR_WORK;
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", (int)call->arguments[0]);
    task_file_read(call->pid, call->tid, name, text, sizeof text);
    int count = 0;
    for (const char *line = text; (line = strstr(line, key)); line++)
        if (++count > MOST_DESCRIPTORS ||
            wait_to_read(call, (int)strtol(line + strlen(key), NULL, 10)) == WAIT_FOR_WORK)
            return WAIT_FOR_WORK;
    return WAIT_UNSURE;
}

static enum wait_kind wait_in_epoll(const struct blocked_call *call)
{
    uint64_t key = hash_number((uint64_t)call->pid, call->arguments[0]);
    uintptr_t known = (uintptr_t)table_get(&call->reader->epolls, key);
    if (!known) {
        known = (uintptr_t)read_epoll(call) + 1;
        table_put(&call->reader->epolls, key, (void *)known);
    }
    return (enum wait_kind)(known - 1);
}

static enum wait_kind wait_in(const struct blocked_call *call)
{
    switch (call->number) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
        return WAIT_FOR_WORK;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return wait_to_read(call, (int)call->arguments[0]);
    case SYS_poll:
    case SYS_ppoll:
        return wait_in_poll(call);
    case SYS_select:
    case SYS_pselect6:
        return wait_in_select(call);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return wait_in_epoll(call);
    case SYS_futex:
        return WAIT_FUTEX;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return WAIT_SLEEP;
    case SYS_write:
    case SYS_writev:
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_connect:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_flock:
    case SYS_fcntl:
        return WAIT_HELD_UP;
    default:
        return WAIT_UNSURE;
    }
}

enum wait_kind wait_read(struct wait_reader *reader, const struct sighting *sighting)
{
    if (sighting->state != 'S')
        return sighting->state == 'D' ? WAIT_HELD_UP : WAIT_UNSURE;
    struct blocked_call call = {reader, sighting->member->pid, .tid = sighting->tid};
    char text[256];
    if (!task_file_read(call.pid, call.tid, "syscall", text, sizeof text))
        return WAIT_UNSURE;
    char *next = text;
    call.number = strtol(text, &next, 10);
    if (call.number < 0)
        return WAIT_UNSURE;
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = strtoull(next, &next, 16);
    /* The file may also say "running", which gives zeros. */
    if (call.arguments[SYSCALL_WORDS - 3] != sighting->frames[0].stack_pointer)
        return WAIT_OVER;
    return wait_in(&call);
}
