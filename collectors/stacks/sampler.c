#include "collectors/stacks/sampler.h"

#include "base/memory.h"
#include "collectors/arch/machine.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After the stack's `stack_bytes` comes a word that says how many of them were filled. */
struct sample_record {
    struct perf_event_header header;
    uint64_t abi;
    uint64_t registers[MACHINE_REGISTERS];
    uint64_t stack_bytes;
    uint8_t stack[];
};

struct sampler {
    int fd;
    struct perf_event_mmap_page *ring;
    size_t mapped_bytes;
    uint64_t read_position;
    void *joined; /* for a record that wraps around the ring's end */
};

static int open_event(pid_t tid, const struct sampler_options *options, bool in_kernel)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)options->period_ns,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = machine_perf_mask(),
        .sample_stack_user = options->stack_bytes,
        .disabled = 1,
        .exclude_kernel = !in_kernel,
        .wakeup_events = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool start(struct sampler *sampler, pid_t tid, const struct sampler_options *options)
{
    /* Time in a system call belongs to its caller, but seeing it takes more privilege. */
    sampler->fd = open_event(tid, options, true);
    if (sampler->fd < 0 && (errno == EACCES || errno == EPERM))
        sampler->fd = open_event(tid, options, false);
    if (sampler->fd < 0)
        return false;
    sampler->mapped_bytes = (size_t)sysconf(_SC_PAGESIZE) + options->buffer_bytes;
    void *ring =
        mmap(NULL, sampler->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, sampler->fd, 0);
    if (ring == MAP_FAILED)
        return false;
    sampler->ring = ring;
    if (options->once)
        return ioctl(sampler->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
    return ioctl(sampler->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

struct sampler *sampler_create(pid_t tid, const struct sampler_options *options)
{
    struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    if (start(sampler, tid, options))
        return sampler;
    int cause = errno;
    sampler_destroy(sampler);
    errno = cause;
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->ring)
        munmap(sampler->ring, sampler->mapped_bytes);
    if (sampler->fd >= 0)
        close(sampler->fd);
    free(sampler->joined);
    free(sampler);
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->fd;
}

/* Gives the last record's room back to the kernel, and returns the next in one piece. */
static const struct perf_event_header *next_record(struct sampler *sampler)
{
    struct perf_event_mmap_page *ring = sampler->ring;
    __atomic_store_n(&ring->data_tail, sampler->read_position, __ATOMIC_RELEASE);
    if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) == sampler->read_position)
        return NULL;
    const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
    size_t offset = sampler->read_position % ring->data_size;
    const struct perf_event_header *header = (const void *)(data + offset);
    sampler->read_position += header->size;
    size_t before_end = ring->data_size - offset;
    if (header->size <= before_end)
        return header;
    sampler->joined = xrealloc(sampler->joined, header->size, 1);
    memcpy(sampler->joined, header, before_end);
    memcpy((uint8_t *)sampler->joined + before_end, data, header->size - before_end);
    return sampler->joined;
}

bool sampler_next(struct sampler *sampler, struct stack_copy *copy)
{
    for (const struct perf_event_header *header; (header = next_record(sampler));) {
        const struct sample_record *record = (const void *)header;
        if (header->type != PERF_RECORD_SAMPLE || header->size < sizeof(*record) ||
            record->abi != PERF_SAMPLE_REGS_ABI_64)
            continue;
        uint64_t filled = 0;
        if (record->stack_bytes > 0)
            memcpy(&filled, record->stack + record->stack_bytes, sizeof(filled));
        *copy = (struct stack_copy){.bytes = record->stack, .size = filled};
        machine_from_perf(record->registers, copy->registers);
        return true;
    }
    return false;
}
