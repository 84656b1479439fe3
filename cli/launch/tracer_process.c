#include "cli/launch/tracer_process.h"

#include "base/memory.h"
#include "base/vec.h"
#include "cli/launch/breakpoint.h"
#include "collectors/arch/machine.h"
#include "collectors/proc/task.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NICENESS = -10,     /* every signal to the command waits for this process */
    LOOK_MS = 20,       /* how often a hold checks that perfdash is not stopped */
    STOPS_A_TURN = 256, /* so that a storm of signals does not keep releases waiting */
};

/* One thread. */
struct tracee {
    pid_t tid, pid;
    uint64_t breakpoint;
    int breakpoint_fd; /* or -1 */
    bool starting;     /* its loader has not finished */
    bool leaving;      /* to be detached at its next stop */
    bool job_stopped;  /* it is to stay stopped until SIGCONT */
    struct hold hold;  /* with a serial of 0 unless it is held */
    bool hold_is_sent;
};

struct tracing {
    VEC(struct tracee) tracees;
    int socket_fd;
    pid_t perfdash;
    bool follows_forks;
    struct hold_flags *flags;
    int last_serial;
};

static long trace(enum __ptrace_request request, pid_t tid, long value)
{
    return ptrace(request, tid, NULL, (void *)value);
}

static struct tracee *find(const struct tracing *tracing, pid_t tid)
{
    vec_each(tracee, &tracing->tracees)
        if (tracee->tid == tid)
            return tracee;
    return NULL;
}

/* 0 removes it. Returns 0 or an errno. */
static int set_breakpoint(struct tracing *tracing, struct tracee *tracee, uint64_t address)
{
    if (address == tracee->breakpoint && tracee->breakpoint_fd >= 0)
        return 0;
    if (tracee->breakpoint_fd >= 0)
        close(tracee->breakpoint_fd);
    tracee->breakpoint = address;
    tracee->breakpoint_fd = address ? breakpoint_open(tracee->tid, address) : -1;
    if (!address || tracee->breakpoint_fd >= 0 || errno == ESRCH)
        return 0;
    tracing->flags->lacks_breakpoint[tracee->pid] = true;
    return errno;
}

/* `tracee` may be NULL. Another tracee takes its place in the list. */
static void forget(struct tracing *tracing, struct tracee *tracee)
{
    if (!tracee)
        return;
    set_breakpoint(tracing, tracee, 0);
    vec_swap_remove(&tracing->tracees, tracee - tracing->tracees.items);
}

/* May forget `tracee`. */
static void resume(struct tracing *tracing, struct tracee *tracee, int signal)
{
    tracee->hold.serial = 0;
    if (tracee->leaving) {
        set_breakpoint(tracing, tracee, 0);
        trace(PTRACE_DETACH, tracee->tid, signal);
        forget(tracing, tracee);
    } else {
        trace(tracee->job_stopped ? PTRACE_LISTEN : PTRACE_CONT, tracee->tid, signal);
    }
}

static void hold(struct tracing *tracing, struct tracee *tracee, enum hold_reason reason)
{
    if (tracee->leaving) {
        resume(tracing, tracee, 0);
        return;
    }
    if (reason == HOLD_FORKED || reason == HOLD_EXECUTED)
        tracing->flags->lacks_breakpoint[tracee->pid] = false;
    tracing->last_serial = tracing->last_serial % INT32_MAX + 1;
    tracee->hold = (struct hold){tracing->last_serial, tracee->pid, reason, 0};
    tracee->hold_is_sent = false;
}

/* A new thread or process shows itself by its first stop. */
static void handle_newborn(struct tracing *tracing, pid_t tid, bool job_stopped)
{
    char status[1024];
    uint64_t pid = (uint64_t)tid;
    task_file_read(tid, 0, "status", status, sizeof status);
    task_status_number(status, "Tgid", &pid);
    struct tracee born = {
        .tid = tid, .pid = (pid_t)pid, .breakpoint_fd = -1, .job_stopped = job_stopped};
    bool is_process = born.pid == tid;
    born.leaving = !is_process || !tracing->follows_forks;
    vec_each(sibling, &tracing->tracees) {
        if (sibling->pid == born.pid && !sibling->leaving) {
            born.leaving = false;
            set_breakpoint(tracing, &born, sibling->breakpoint);
            break;
        }
    }
    vec_push(&tracing->tracees, born);
    if (is_process)
        hold(tracing, find(tracing, tid), HOLD_FORKED);
    else
        resume(tracing, find(tracing, tid), 0);
}

/* Whichever thread has called exec, it now has the id of the main thread. */
static void handle_exec(struct tracing *tracing, pid_t pid)
{
    unsigned long former_tid = 0;
    if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid) == 0)
        forget(tracing, find(tracing, (pid_t)former_tid));
    forget(tracing, find(tracing, pid));
    vec_push(&tracing->tracees, (struct tracee){.tid = pid, .pid = pid, .breakpoint_fd = -1});
    hold(tracing, find(tracing, pid), HOLD_EXECUTED);
}

static void handle_status(struct tracing *tracing, pid_t tid, int status)
{
    struct tracee *tracee = find(tracing, tid);
    int event = status >> 16;
    bool job_stopped = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    if (!WIFSTOPPED(status)) {
        forget(tracing, tracee);
    } else if (event == PTRACE_EVENT_EXEC) {
        handle_exec(tracing, tid);
    } else if (!tracee) {
        handle_newborn(tracing, tid, job_stopped);
    } else {
        /* The request to stop, by which a thread is let go, interrupts its wait too. */
        if (event == PTRACE_EVENT_STOP && tracee->leaving && !job_stopped && !tracee->job_stopped)
            machine_restart_interrupted_call(tid);
        tracee->job_stopped = job_stopped;
        if (event == 0)
            hold(tracing, tracee, tracee->starting ? HOLD_STARTING : HOLD_LOADING);
        else
            resume(tracing, tracee, 0);
    }
}

static void leave_process(struct tracing *tracing, const struct tracee *held)
{
    vec_each(tracee, &tracing->tracees) {
        if (tracee->pid != held->pid || tracee->leaving)
            continue;
        tracee->leaving = true;
        if (!tracee->hold.serial)
            trace(PTRACE_INTERRUPT, tracee->tid, 0);
    }
}

/*
 * The kernel drops a signal that a process ignores, unless the process is traced. Then the signal
 * fails a wait that is never restarted, such as epoll_wait, with an EINTR that the program does not
 * expect. So the call is made again. That starts its timeout afresh, so it must not keep happening:
 * the process is let go.
 */
static void undo_interruption(struct tracing *tracing, const struct tracee *tracee, int signal)
{
    bool stops = signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
    if (stops || !machine_restart_interrupted_call(tracee->tid))
        return;
    char status[4096];
    task_file_read(tracee->tid, 0, "status", status, sizeof status);
    const char *caught = strstr(status, "\nSigCgt:");
    if (caught && !(strtoull(caught + strlen("\nSigCgt:"), NULL, 16) >> (signal - 1) & 1))
        leave_process(tracing, tracee);
}

/* Returns false if no tracee has anything to report. */
static bool handle_next_stop(struct tracing *tracing)
{
    /* Only a look, since a signal that has been waited for is lost if this process is killed. */
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0 ||
        !info.si_pid)
        return false;
    pid_t tid = info.si_pid;
    bool has_signal = info.si_code == CLD_TRAPPED && info.si_status >> 8 == 0;
    int status = 0;
    if (has_signal && !breakpoint_sent(tid, info.si_status)) {
        struct tracee *tracee = find(tracing, tid);
        if (tracee)
            undo_interruption(tracing, tracee, info.si_status);
        if (tracee && tracee->leaving)
            resume(tracing, tracee, info.si_status);
        else
            trace(PTRACE_CONT, tid, info.si_status);
    } else if (waitpid(tid, &status, WNOHANG | __WALL) == tid) {
        handle_status(tracing, tid, status);
    }
    return true;
}

static void release(struct tracing *tracing, struct tracee *tracee, const struct release *order)
{
    if (order->kind == RELEASE_FREE) {
        leave_process(tracing, tracee);
        resume(tracing, tracee, 0);
        return;
    }
    if (!order->breakpoint)
        tracing->flags->lacks_breakpoint[tracee->pid] = true;
    tracee->starting = order->kind == RELEASE_STARTING;
    int failure = set_breakpoint(tracing, tracee, order->breakpoint);
    if (tracee->starting && !failure && breakpoint_signal_is_blocked(tracee->tid))
        failure = ENOTSUP;
    if (tracee->starting && failure && !tracee->leaving) {
        hold(tracing, tracee, HOLD_STARTING);
        tracee->hold.breakpoint_failure = failure;
    } else {
        resume(tracing, tracee, 0);
    }
}

/* Returns false once perfdash has gone. */
static bool take_releases(struct tracing *tracing)
{
    struct release order;
    ssize_t got;
    while ((got = recv(tracing->socket_fd, &order, sizeof order, MSG_DONTWAIT)) == sizeof order) {
        vec_each(tracee, &tracing->tracees) {
            if (tracee->hold.serial == order.serial) {
                release(tracing, tracee, &order);
                break;
            }
        }
    }
    return got < 0 && errno == EAGAIN;
}

/* A new program that perfdash has not looked at may need ptrace itself, so it is set free. */
static void release_early(struct tracing *tracing, struct tracee *tracee)
{
    tracing->flags->released_early = true;
    if (tracee->hold.reason == HOLD_EXECUTED || tracee->hold.reason == HOLD_STARTING)
        leave_process(tracing, tracee);
    resume(tracing, tracee, 0);
}

static bool is_stopped(pid_t pid)
{
    struct task_stat stat;
    return task_stat_read(pid, 0, &stat) && (stat.state == 'T' || stat.state == 't');
}

/* Returns whether anything is held. */
static bool tend_holds(struct tracing *tracing)
{
    bool holds = false;
    vec_each(tracee, &tracing->tracees)
        holds |= tracee->hold.serial != 0;
    bool gives_up = holds && !tracing->flags->waits_for_user && is_stopped(tracing->perfdash);
    for (size_t i = tracing->tracees.count; holds && i-- > 0;) {
        struct tracee *tracee = &tracing->tracees.items[i];
        if (tracee->hold.serial && gives_up)
            release_early(tracing, tracee);
        else if (tracee->hold.serial && !tracee->hold_is_sent)
            tracee->hold_is_sent = send(tracing->socket_fd, &tracee->hold, sizeof tracee->hold,
                                        MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
    }
    return holds;
}

static void serve(struct tracing *tracing, int signal_fd)
{
    while (take_releases(tracing)) {
        struct signalfd_siginfo info;
        while (read(signal_fd, &info, sizeof info) > 0)
            continue;
        int left = STOPS_A_TURN;
        while (left > 0 && handle_next_stop(tracing))
            left--;
        int timeout_ms = tend_holds(tracing) ? LOOK_MS : -1;
        struct pollfd inputs[] = {{tracing->socket_fd, POLLIN, 0}, {signal_fd, POLLIN, 0}};
        poll(inputs, COUNT_OF(inputs), left ? timeout_ms : 0);
    }
    /* The last hits are taken in, or their signals would reach the program. */
    vec_each(tracee, &tracing->tracees) {
        set_breakpoint(tracing, tracee, 0);
        tracee->leaving = true;
    }
    for (int left = STOPS_A_TURN; left > 0 && handle_next_stop(tracing); left--)
        continue;
}

/* Out of reach of the terminal and of job control, with nothing of perfdash's open. */
static int withdraw(int socket_fd)
{
    setsid();
    prctl(PR_SET_NAME, "run-tracer");
    if (getpriority(PRIO_PROCESS, 0) == 0)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    struct rlimit files; /* each thread's breakpoint takes one */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    dup2(socket_fd, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    return STDIN_FILENO;
}

_Noreturn void tracer_process_run(int socket_fd, pid_t command, bool follows_forks,
                                  struct hold_flags *flags)
{
    struct tracing tracing = {
        .socket_fd = withdraw(socket_fd),
        .perfdash = getppid(),
        .follows_forks = follows_forks,
        .flags = flags,
    };
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    int signal_fd = signalfd(-1, &stops, SFD_NONBLOCK);
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                   (follows_forks ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
    int code = signal_fd >= 0 && trace(PTRACE_SEIZE, command, options) == 0 ? 0 : errno;
    vec_push(&tracing.tracees,
             (struct tracee){.tid = command, .pid = command, .breakpoint_fd = -1});
    if (send(tracing.socket_fd, &code, sizeof code, MSG_NOSIGNAL) > 0 && code == 0)
        serve(&tracing, signal_fd);
    _exit(0); /* which detaches every tracee without interrupting its system call */
}
