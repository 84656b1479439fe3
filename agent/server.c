#include "agent/server.h"

#include "agent/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    THREAD_STACK_BYTES = 1 << 20
};

struct visitor {
    int connection, wake_fd;
};

static struct {
    const struct agent_runtime *runtime;
    void *shared;
    int door[2]; /* the inner end first */
    int memory_fd;
    struct visitor visitor; /* its connection is -1 between sessions */
} server;

void server_wake_perfdash(void)
{
    eventfd_write(server.visitor.wake_fd, 1);
}

static bool receive(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(server.visitor.connection, (char *)bytes + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* False once the session is over. */
static bool answer(void)
{
    struct agent_request request;
    if (!receive(&request, sizeof request) || request.payload_bytes > AGENT_MAX_REQUEST_BYTES)
        return false;
    uint32_t *payload = calloc(1, request.payload_bytes + sizeof *payload);
    bool ok = payload && receive(payload, request.payload_bytes);
    struct agent_reply reply = {0};
    if (ok && request.kind == AGENT_DROP_ROW)
        recorder_drop_row(*payload);
    else if (ok)
        reply = server.runtime->serve(request.kind, payload, request.payload_bytes);
    free(payload);
    return ok && send(server.visitor.connection, &reply, sizeof reply, MSG_NOSIGNAL) > 0;
}

static void clear_memory(void)
{
    madvise(server.shared, server.runtime->shared_bytes, MADV_REMOVE);
}

static void see_out(struct visitor *visitor)
{
    close(visitor->connection);
    close(visitor->wake_fd);
    visitor->connection = -1;
}

static void end_session(void)
{
    recorder_stop();
    server.runtime->end();
    clear_memory();
    see_out(&server.visitor);
}

/* False if the door is gone. */
static bool admit(void)
{
    char byte;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct visitor))];
    } control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&byte, 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    if (recvmsg(server.door[0], &message, MSG_CMSG_CLOEXEC) <= 0)
        return errno == EINTR;
    struct visitor visitor = {-1, -1};
    if (control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&visitor, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    struct agent_greeting greeting = {0};
    if (server.visitor.connection < 0 && visitor.wake_fd >= 0) {
        server.visitor = visitor;
        clear_memory();
        greeting.session = recorder_start();
        server.runtime->begin(&greeting);
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    greeting.now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    send(visitor.connection, &greeting, sizeof greeting, MSG_NOSIGNAL);
    if (!greeting.session)
        see_out(&visitor);
    return true;
}

static void *serve(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "perfdash-agent");
    for (bool has_door = true; has_door || server.visitor.connection >= 0;) {
        struct pollfd waits[] = {{.fd = server.visitor.connection, .events = POLLIN},
                                 {.fd = has_door ? server.door[0] : -1, .events = POLLIN}};
        if (poll(waits, 2, -1) < 0)
            usleep(10000);
        /* The end of one session is seen before the knock of the next. */
        else if (waits[0].revents && !answer())
            end_session();
        else if (waits[1].revents && !(waits[0].revents & POLLHUP))
            has_door = admit();
    }
    return NULL;
}

/* It is sealed, since perfdash would crash on memory that shrank. */
static bool create_memory(size_t size)
{
    char name[64];
    snprintf(name, sizeof name, AGENT_MEMORY_NAME ":%d:%d", AGENT_VERSION, server.door[1]);
    /* Growing a file past this limit raises a signal. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size)
        return false;
    int fd = server.memory_fd =
        (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    server.shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (server.shared == MAP_FAILED)
        return false;
    madvise(server.shared, size, MADV_DONTDUMP);
    madvise(server.shared, size, MADV_NOHUGEPAGE);
    return true;
}

/* The program's signals must go to its own threads. */
static bool start_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int code = pthread_create(&thread, &attributes, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return code == 0;
}

bool server_start(const struct agent_runtime *runtime, void **shared)
{
    server.runtime = runtime;
    server.shared = MAP_FAILED;
    server.visitor.connection = server.memory_fd = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, server.door) != 0)
        return false;
    if (create_memory(runtime->shared_bytes) && recorder_init(*shared = server.shared) &&
        start_thread())
        return true;
    if (server.shared != MAP_FAILED)
        munmap(server.shared, runtime->shared_bytes);
    close(server.memory_fd);
    close(server.door[0]);
    close(server.door[1]);
    return false;
}
