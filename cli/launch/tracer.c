#include "cli/launch/tracer.h"

#include "cli/launch/tracer_process.h"
#include "collectors/proc/task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

bool tracer_init(struct tracer *tracer, pid_t child, bool follows_forks, struct error *error)
{
    *tracer = (struct tracer){.child = child, .socket_fd = -1};
    void *flags = mmap(NULL, sizeof *tracer->flags, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (flags == MAP_FAILED)
        return error_system(error, errno, "cannot share memory with a tracer");
    tracer->flags = flags;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(error, errno, "cannot make a socket for a tracer");
    pid_t pid = fork();
    if (pid == 0)
        tracer_process_run(ends[1], child, follows_forks, tracer->flags);
    int code = pid < 0 ? errno : ESRCH;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_system(error, code, "cannot start a tracer");
    }
    tracer->pid = pid;
    tracer->socket_fd = ends[0];
    if (recv(ends[0], &code, sizeof code, 0) != sizeof code || code != 0)
        return error_system(error, code,
                            "cannot hold the command before its main; try sudo, or start it "
                            "yourself and attach: ptrace");
    return (fcntl(ends[0], F_SETOWN, getpid()) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0) ||
           error_system(error, errno, "cannot listen to the tracer");
}

static bool is_tracing(const struct tracer *tracer)
{
    return tracer->pid > 0 && tracer->socket_fd >= 0;
}

void tracer_let_go(struct tracer *tracer)
{
    if (!is_tracing(tracer))
        return;
    shutdown(tracer->socket_fd, SHUT_RDWR);
    close(tracer->socket_fd);
    tracer->socket_fd = -1;
    kill(tracer->pid, SIGCONT);
    waitpid(tracer->pid, NULL, 0);
}

void tracer_finish(struct tracer *tracer)
{
    tracer_let_go(tracer);
    if (tracer->flags)
        munmap(tracer->flags, sizeof *tracer->flags);
    tracer->flags = NULL;
}

bool tracer_next_hold(struct tracer *tracer, struct hold *hold)
{
    if (!is_tracing(tracer))
        return false;
    ssize_t got = recv(tracer->socket_fd, hold, sizeof *hold, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno == ECONNRESET)) { /* it has been killed */
        tracer->flags->released_early = true;
        tracer_let_go(tracer);
    }
    return got == sizeof *hold;
}

void tracer_release(struct tracer *tracer, struct release release)
{
    if (is_tracing(tracer))
        send(tracer->socket_fd, &release, sizeof release, MSG_NOSIGNAL);
}

void tracer_check_child(struct tracer *tracer)
{
    if (!tracer->child_ended)
        tracer->child_ended = waitpid(tracer->child, &tracer->child_status, WNOHANG) != 0;
}

static bool some_thread_blocks_the_signal(pid_t pid)
{
    static const char key[] = "\nSigBlk:";
    struct task_ids tids = {0};
    task_list(pid, &tids);
    bool blocks = false;
    vec_each(tid, &tids) {
        char status[4096];
        task_file_read(pid, *tid, "status", status, sizeof status);
        const char *mask = strstr(status, key);
        blocks |= mask && (strtoull(mask + strlen(key), NULL, 16) >> (HOLD_SIGNAL - 1) & 1);
    }
    vec_finish(&tids);
    return blocks;
}

bool tracer_will_hold(const void *context, pid_t pid, bool in_library)
{
    const struct tracer *tracer = context;
    char status[4096];
    uint64_t traced_by = 0;
    task_file_read(pid, task_live_thread(pid), "status", status, sizeof status);
    if (!task_status_number(status, "TracerPid", &traced_by) || (pid_t)traced_by != tracer->pid)
        return false;
    if (in_library && (tracer->flags->lacks_breakpoint[pid] || some_thread_blocks_the_signal(pid)))
        return false;
    return !tracer->flags->released_early;
}
