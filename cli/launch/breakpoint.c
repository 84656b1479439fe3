#include "cli/launch/breakpoint.h"

#include "cli/launch/hold.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

int breakpoint_open(pid_t tid, uint64_t address)
{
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
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -1;
    if (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
        fcntl(fd, F_SETSIG, HOLD_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0)
        return fd;
    close(fd);
    return -1;
}

bool breakpoint_signal_is_blocked(pid_t tid)
{
    uint64_t blocked = 0;
    return ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof blocked, &blocked) == 0 &&
           (blocked >> (HOLD_SIGNAL - 1) & 1);
}

/* A socket's urgent data has the code SI_KERNEL, and a signal from a process has none above 0. */
bool breakpoint_sent(pid_t tid, int signal)
{
    siginfo_t info;
    return signal == HOLD_SIGNAL && ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 &&
           info.si_code == POLL_IN;
}
