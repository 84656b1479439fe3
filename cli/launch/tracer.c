#include "cli/launch/tracer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BREAKPOINT_SIGNAL = SIGURG
};

static long trace(enum __ptrace_request request, pid_t pid, long value)
{
    return ptrace(request, pid, NULL, (void *)value);
}

static void add_tracee(struct tracer *tracer, pid_t pid)
{
    vec_push(&tracer->tracees, (struct tracee){.pid = pid, .breakpoint_fd = -1});
}

bool tracer_init(struct tracer *tracer, pid_t child, bool follows_forks, struct error *error)
{
    *tracer = (struct tracer){.child = child, .follows_forks = follows_forks};
    if (trace(PTRACE_SEIZE, child, PTRACE_O_TRACEEXEC) != 0)
        return error_system(error, errno,
                            "cannot hold the command before its main; try sudo, or start it "
                            "yourself and attach: ptrace");
    add_tracee(tracer, child);
    return true;
}

static void remove_breakpoint(struct tracee *tracee)
{
    if (tracee->breakpoint_fd >= 0)
        close(tracee->breakpoint_fd);
    tracee->breakpoint_fd = -1;
}

static void forget(struct tracer *tracer, struct tracee *tracee)
{
    remove_breakpoint(tracee);
    vec_swap_remove(&tracer->tracees, tracee - tracer->tracees.items);
}

void tracer_finish(struct tracer *tracer)
{
    vec_each(tracee, &tracer->tracees)
        remove_breakpoint(tracee);
    vec_finish(&tracer->tracees);
}

/* The program's entry point, or 0 if it has no loader and so is there already. */
static uint64_t entry_after_loader(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", pid);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return 0;
    uint64_t entry = 0;
    bool has_loader = false;
    for (Elf64_auxv_t item; fread(&item, sizeof item, 1, stream) == 1;) {
        if (item.a_type == AT_ENTRY)
            entry = item.a_un.a_val;
        has_loader |= item.a_type == AT_BASE && item.a_un.a_val != 0;
    }
    fclose(stream);
    return has_loader ? entry : 0;
}

static int open_breakpoint(pid_t pid, uint64_t address)
{
    uint64_t blocked = 0;
    if (ptrace(PTRACE_GETSIGMASK, pid, (void *)sizeof blocked, &blocked) == 0 &&
        blocked >> (BREAKPOINT_SIGNAL - 1) & 1) {
        errno = ENOTSUP;
        return -1;
    }
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attributes,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = sizeof(long),
        .sample_period = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -1;
    if (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, pid}) == 0 &&
        fcntl(fd, F_SETSIG, BREAKPOINT_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0)
        return fd;
    close(fd);
    return -1;
}

static void handle_exec(struct tracer *tracer, struct tracee *tracee)
{
    remove_breakpoint(tracee);
    trace(PTRACE_SETOPTIONS, tracee->pid, PTRACE_O_TRACEEXEC);
    uint64_t entry = entry_after_loader(tracee->pid);
    tracee->breakpoint_fd = entry ? open_breakpoint(tracee->pid, entry) : -1;
    if (entry && tracee->breakpoint_fd < 0)
        tracer->breakpoint_failure = errno;
    tracee->held = tracee->breakpoint_fd < 0;
    if (!tracee->held)
        trace(PTRACE_CONT, tracee->pid, 0);
}

static bool is_our_signal(const struct tracee *tracee, int signal)
{
    siginfo_t info;
    return signal == BREAKPOINT_SIGNAL && tracee->breakpoint_fd >= 0 &&
           ptrace(PTRACE_GETSIGINFO, tracee->pid, NULL, &info) == 0 && info.si_code > 0;
}

static void handle_stop(struct tracer *tracer, size_t index, int status)
{
    pid_t pid = tracer->tracees.items[index].pid;
    int event = status >> 16;
    int signal = WSTOPSIG(status);
    unsigned long newborn = 0;
    if ((event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) &&
        ptrace(PTRACE_GETEVENTMSG, pid, NULL, &newborn) == 0)
        add_tracee(tracer, (pid_t)newborn);

    struct tracee *tracee = &tracer->tracees.items[index];
    bool at_entry = event == 0 && is_our_signal(tracee, signal);
    int passed_on = event == 0 && !at_entry ? signal : 0;
    if (tracer->letting_go) {
        trace(PTRACE_DETACH, pid, passed_on);
        forget(tracer, tracee);
    } else if (at_entry) {
        remove_breakpoint(tracee);
        tracee->held = true;
    } else if (event == PTRACE_EVENT_EXEC) {
        handle_exec(tracer, tracee);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        trace(PTRACE_LISTEN, pid, 0); /* job control: it stays stopped until SIGCONT */
    } else {
        trace(PTRACE_CONT, pid, passed_on);
    }
}

static struct tracee *find_tracee(const struct tracer *tracer, pid_t pid)
{
    vec_each(tracee, &tracer->tracees)
        if (tracee->pid == pid)
            return tracee;
    return NULL;
}

static bool tracer_holds(const struct tracer *tracer, pid_t pid)
{
    const struct tracee *tracee = find_tracee(tracer, pid);
    return tracee && tracee->held;
}

/* Waits for each by its pid: other parts of perfdash have children too. */
pid_t tracer_next_held(struct tracer *tracer)
{
    for (size_t index = 0; index < tracer->tracees.count;) {
        pid_t pid = tracer->tracees.items[index].pid;
        int status = 0;
        pid_t changed = waitpid(pid, &status, __WALL | WNOHANG);
        if (changed == 0) {
            index++;
        } else if (changed == pid && WIFSTOPPED(status)) {
            handle_stop(tracer, index, status);
            if (tracer_holds(tracer, pid))
                return pid;
        } else {
            if (changed == tracer->child) {
                tracer->child_ended = true;
                tracer->child_status = status;
            }
            forget(tracer, &tracer->tracees.items[index]);
        }
    }
    if (!tracer->child_ended && !find_tracee(tracer, tracer->child))
        tracer->child_ended = waitpid(tracer->child, &tracer->child_status, WNOHANG) != 0;
    return 0;
}

void tracer_release(struct tracer *tracer, pid_t pid, bool follow)
{
    struct tracee *tracee = find_tracee(tracer, pid);
    if (!tracee || !tracee->held)
        return;
    tracee->held = false;
    if (follow) {
        long forks = tracer->follows_forks ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0;
        trace(PTRACE_SETOPTIONS, pid, PTRACE_O_TRACEEXEC | forks);
        trace(PTRACE_CONT, pid, 0);
    } else if (trace(PTRACE_DETACH, pid, 0) == 0) { /* else it was killed, and must be waited for */
        forget(tracer, tracee);
    }
}

/* One that is running is let go at its next stop: interrupting it could fail its system call. */
void tracer_let_go(struct tracer *tracer)
{
    tracer->letting_go = true;
    for (size_t index = tracer->tracees.count; index-- > 0;)
        tracer_release(tracer, tracer->tracees.items[index].pid, false);
}
