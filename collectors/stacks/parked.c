#include "collectors/stacks/parked.h"

#include "bpf/analyzer.h"
#include "bpf/registers.h"
#include "bpf/registers.skel.h"
#include "collectors/proc/task.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

void parked_reader_finish(struct parked_reader *reader)
{
    registers_bpf__destroy(reader->bpf);
    reader->bpf = NULL;
}

static int open_iterator(struct registers_bpf *bpf, pid_t tid)
{
    /* The tid is the first member of `union bpf_iter_link_info` from Linux 6.1 on. Older kernels
     * ignore it, and older headers lack it. */
    union bpf_iter_link_info only = {0};
    memcpy(&only, &tid, sizeof(tid));
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &only, .iter_info_len = sizeof(only));
    bpf->bss->wanted_tid = tid;
    int link =
        bpf_link_create(bpf_program__fd(bpf->progs.read_registers), 0, BPF_TRACE_ITER, &options);
    if (link < 0)
        return -1;
    int iterator = bpf_iter_create(link);
    close(link);
    return iterator;
}

static bool read_record(struct registers_bpf *bpf, pid_t tid, struct register_record *record)
{
    int iterator = open_iterator(bpf, tid);
    if (iterator < 0)
        return false;
    ssize_t size;
    do
        size = read(iterator, record, sizeof(*record));
    while (size < 0 && errno == EAGAIN); /* it pauses after a million tasks */
    close(iterator);
    return size == sizeof(*record);
}

static void load_bpf(struct parked_reader *reader)
{
    reader->bpf_tried = true;
    libbpf_set_print(NULL); /* a refusal is no error here */
    reader->bpf = registers_bpf__open_and_load();
    malloc_trim(0); /* libbpf has had all of the kernel's types in memory */
    struct register_record record;
    if (reader->bpf && !read_record(reader->bpf, gettid(), &record))
        parked_reader_finish(reader);
}

static bool read_switches(pid_t pid, pid_t tid, uint64_t *switches)
{
    char text[16384];
    uint64_t voluntary = 0;
    uint64_t forced = 0;
    task_file_read(pid, tid, "status", text, sizeof(text));
    bool known = task_status_number(text, "voluntary_ctxt_switches", &voluntary) &&
                 task_status_number(text, "nonvoluntary_ctxt_switches", &forced);
    *switches = voluntary + forced;
    return known;
}

/* The file says "running", or ends in the stack pointer and the address. */
static bool read_syscall(pid_t pid, pid_t tid, struct registers *registers)
{
    static const unsigned from_last[] = {MACHINE_PC, MACHINE_STACK_POINTER};
    char text[256];
    task_file_read(pid, tid, "syscall", text, sizeof(text));
    for (size_t i = 0; i < COUNT_OF(from_last); i++) {
        char *gap = strrchr(text, ' ');
        if (!gap)
            return false;
        registers_set(registers, from_last[i], strtoull(gap, NULL, 16));
        *gap = '\0';
    }
    return true;
}

bool parked_read(struct parked_reader *reader, pid_t pid, pid_t tid, struct parked_thread *thread)
{
    *thread = (struct parked_thread){.pid = pid, .tid = tid};
    if (!reader->bpf_tried)
        load_bpf(reader);
    if (!reader->bpf)
        return read_switches(pid, tid, &thread->switches) &&
               read_syscall(pid, tid, &thread->registers);

    struct register_record record;
    if (!read_record(reader->bpf, tid, &record) || record.on_cpu)
        return false;
    machine_from_pt_regs((const uint64_t *)record.pt_regs, thread->registers.values);
    thread->registers.known = MACHINE_ALL_REGISTERS;
    thread->switches = record.switches_before;
    return true;
}

bool parked_still(struct parked_reader *reader, const struct parked_thread *thread)
{
    if (reader->bpf) {
        struct register_record record;
        return read_record(reader->bpf, thread->tid, &record) && !record.on_cpu &&
               record.switches_after == thread->switches;
    }
    struct registers registers = {0};
    uint64_t switches;
    return read_syscall(thread->pid, thread->tid, &registers) &&
           read_switches(thread->pid, thread->tid, &switches) && switches == thread->switches;
}

bool parked_is_stopped(struct parked_reader *reader, pid_t pid, pid_t tid)
{
    if (!reader->bpf_tried)
        load_bpf(reader);
    struct register_record record;
    if (reader->bpf)
        return read_record(reader->bpf, tid, &record) && record.is_stopped;
    struct task_stat stat;
    return task_stat_read(pid, tid, &stat) && (stat.state == 'T' || stat.state == 't');
}
