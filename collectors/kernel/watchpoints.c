#include "collectors/kernel/watchpoints.h"

#include "collectors/arch/machine.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_event(pid_t tid, uint64_t address)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attributes,
        .bp_type = HW_BREAKPOINT_RW,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_8,
        .sample_period = 1,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool watchpoint_open(struct watchpoint_event *event, pid_t tid, uint64_t address, int program_fd,
                     uint64_t cookie)
{
    event->event_fd = open_event(tid, address);
    if (event->event_fd < 0)
        return false;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    event->link_fd = bpf_link_create(program_fd, event->event_fd, BPF_PERF_EVENT, &options);
    if (event->link_fd >= 0)
        return true;
    close(event->event_fd);
    errno = -event->link_fd;
    return false;
}

bool watchpoint_allow(const struct watchpoint_event *event, int hits)
{
    return ioctl(event->event_fd, PERF_EVENT_IOC_REFRESH, hits) == 0;
}

void watchpoint_close(const struct watchpoint_event *event)
{
    close(event->link_fd);
    close(event->event_fd);
}

int watchpoint_open_idle(void)
{
    static const uint64_t unused = 0;
    /* QEMU's emulator hangs the machine when a single step, such as a uprobe's, hits one. */
    if (machine_is_emulated())
        return -EOPNOTSUPP;
    int fd = open_event(0, (uintptr_t)&unused);
    return fd < 0 ? -errno : fd;
}
