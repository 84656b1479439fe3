/* The registers of a thread that is off the CPU, and proof that it stayed off. */
#pragma once

#include "collectors/arch/machine.h"

#include <sys/types.h>

/* Zeroed is ready: it loads its BPF program on first use, and falls back to /proc. */
struct parked_reader {
    struct registers_bpf *bpf;
    bool bpf_tried;
};

struct parked_thread {
    pid_t pid, tid;
    struct registers registers; /* from /proc, only the stack pointer and the address */
    uint64_t switches;
};

void parked_reader_finish(struct parked_reader *reader);

/* False if the thread is running or gone. */
bool parked_read(struct parked_reader *reader, pid_t pid, pid_t tid, struct parked_thread *thread);
/* Whether it has not run since parked_read. */
bool parked_still(struct parked_reader *reader, const struct parked_thread *thread);
/* Whether a signal or a tracer has stopped it, or its cgroup is frozen. Without BPF, the last does
 * not show. */
bool parked_is_stopped(struct parked_reader *reader, pid_t pid, pid_t tid);
