#include "collectors/kernel/links.h"

#include "base/file.h"
#include "collectors/kernel/link_parts.h"
#include "collectors/proc/task.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Closing a kernel link cannot be interrupted, so its size bounds how long an exit can take. */
    MAX_PART_SITES = 1024,
    KERNEL_ENOTSUPP = 524, /* internal to the kernel, but uprobes let it out */
    MULTI_ON_RETURN = 1,
    PERF_ON_RETURN = 1,
    PERF_SEMAPHORE_SHIFT = 32,
};

/* The part of `union bpf_attr` for uprobe_multi, which headers before Linux 6.6 lack. */
struct multi_attributes {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, semaphore_offsets, cookies;
    uint32_t count, flags, pid, padding;
};

struct placement {
    const struct link_request *request;
    char path[32]; /* names the open file, even if it was deleted or is in another namespace */
    int perf_event_type;
    struct link *link;
};

static int create_multi_link(struct multi_attributes attributes)
{
    attributes.attach_type = LINK_MULTI_ATTACH_TYPE;
    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
    return fd < 0 ? -errno : (int)fd;
}

bool link_multi_is_sound(int program_fd)
{
    /* A kernel that knows these links gets as far as finding that "/" is no regular file. The
     * change that made them follow all threads also made them refuse a negative pid before that. */
    uint64_t offset = 0;
    struct multi_attributes attributes = {
        .program_fd = (uint32_t)program_fd,
        .path = (uintptr_t) "/",
        .offsets = (uintptr_t)&offset,
        .count = 1,
        .pid = (uint32_t)getpid(),
    };
    if (create_multi_link(attributes) != -EBADF)
        return false;
    attributes.pid = (uint32_t)-1;
    return create_multi_link(attributes) == -EINVAL;
}

int link_perf_event_type(struct error *error)
{
    char *text = file_read("/sys/bus/event_source/devices/uprobe/type", 4096, NULL, NULL);
    int type = text ? (int)strtol(text, NULL, 10) : 0;
    free(text);
    if (type > 0)
        return type;
    error_fail(error, "the kernel offers no uprobe events\n"
                      "Mount /sys, or boot a kernel built with CONFIG_UPROBE_EVENTS.");
    return -1;
}

/* This and attach_perf return a descriptor, or a negative errno. */
static int attach_multi(const struct placement *placement, struct link_site **sites, size_t count)
{
    uint64_t *offsets = xcalloc(3 * count, sizeof(*offsets));
    uint64_t *semaphore_offsets = offsets + count;
    uint64_t *cookies = semaphore_offsets + count;
    for (size_t i = 0; i < count; i++) {
        offsets[i] = sites[i]->file_offset;
        semaphore_offsets[i] = sites[i]->semaphore_offset;
        cookies[i] = sites[i]->cookie;
    }
    int fd = create_multi_link((struct multi_attributes){
        .program_fd = (uint32_t)placement->request->program_fd,
        .path = (uintptr_t)placement->path,
        .offsets = (uintptr_t)offsets,
        .semaphore_offsets = (uintptr_t)semaphore_offsets,
        .cookies = (uintptr_t)cookies,
        .count = (uint32_t)count,
        .flags = placement->request->on_return ? MULTI_ON_RETURN : 0,
        .pid = (uint32_t)placement->request->pid,
    });
    free(offsets);
    return fd;
}

static int attach_perf(const struct placement *placement, const struct link_site *site)
{
    const struct link_request *request = placement->request;
    /* A truncated offset would make the kernel increment some other word of the target. */
    if (site->semaphore_offset > UINT32_MAX)
        return -EOPNOTSUPP;

    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = (uint32_t)placement->perf_event_type,
        .config = site->semaphore_offset << PERF_SEMAPHORE_SHIFT |
                  (request->on_return ? PERF_ON_RETURN : 0),
        .uprobe_path = (uintptr_t)placement->path,
        .probe_offset = site->file_offset,
    };
    int event_fd =
        (int)syscall(SYS_perf_event_open, &attributes, request->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event_fd < 0)
        return -errno;

    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = site->cookie);
    int fd = bpf_link_create(request->program_fd, event_fd, BPF_PERF_EVENT, &options);
    close(event_fd); /* the link keeps the event alive */
    return fd;
}

/* EINVAL: past the end of the file, or another tool gave this site a different semaphore. */
static bool blames_a_site(int code)
{
    return code == KERNEL_ENOTSUPP || code == EOPNOTSUPP || code == ENOEXEC || code == EINVAL;
}

/* Returns 0 or an errno. */
static int place_part(struct placement *placement, struct link_site **sites, size_t count)
{
    enum link_method method = placement->request->method;
    int64_t before_ns = task_own_cpu_ns();
    int fd = method == LINK_MULTI ? attach_multi(placement, sites, count)
                                  : attach_perf(placement, sites[0]);
    if (fd < 0)
        return -fd;
    vec_push(&placement->link->parts,
             (struct link_part){fd, method, task_own_cpu_ns() - before_ns});
    return 0;
}

/* One refused instruction fails a whole kernel link, slowly, and the kernel does not say which. So
 * after a failure this places half of the suspects at a time, until the culprit stands alone. */
static int place_range(struct placement *placement, struct link_site **sites, size_t count)
{
    size_t suspects = 0; /* the next so many sites hold a refused one; 0 if none is known to */
    while (count > 0) {
        size_t tried = suspects ? (suspects + 1) / 2 : count;
        int code = place_part(placement, sites, tried);
        if (code && !blames_a_site(code))
            return code;
        if (code && tried > 1) {
            suspects = tried;
            continue;
        }
        sites[0]->refused = code != 0;
        suspects = code || !suspects ? 0 : suspects - tried;
        sites += tried;
        count -= tried;
    }
    return 0;
}

static int place_all(struct placement *placement)
{
    const struct link_request *request = placement->request;
    VEC(struct link_site *) wanted = {0};
    for (size_t i = 0; i < request->site_count; i++)
        if (!request->sites[i].refused)
            vec_push(&wanted, &request->sites[i]);

    size_t step = request->method == LINK_MULTI ? MAX_PART_SITES : 1;
    int code = 0;
    for (size_t first = 0; first < wanted.count && !code; first += step)
        code = place_range(placement, wanted.items + first, MIN(step, wanted.count - first));
    vec_finish(&wanted);
    return code;
}

static void explain_failure(const struct link_request *request, int code, struct error *error)
{
    if (code == EMFILE)
        error_system(error, code, "cannot probe process %d (choose fewer, or raise `ulimit -Hn`)",
                     request->pid);
    else if (code == EACCES || code == EPERM)
        error_system(error, code, "cannot probe process %d (use sudo, or see `perfdash doctor %d`)",
                     request->pid, request->pid);
    else
        error_system(error, code, "cannot probe process %d", request->pid);
}

static void discard(struct link_closer *closer, struct link *link)
{
    struct link_closer *own = closer ? NULL : link_closer_create();
    link_close(closer ? closer : own, link);
    link_closer_destroy(own);
}

struct link *link_create(const struct link_request *request, struct error *error)
{
    /* To the kernel, 0 and -1 mean every process that maps the file. */
    if (request->pid <= 0) {
        explain_failure(request, ESRCH, error);
        return NULL;
    }
    struct placement placement = {.request = request};
    snprintf(placement.path, sizeof(placement.path), "/proc/self/fd/%d", request->file_fd);
    if (request->method == LINK_PERF) {
        placement.perf_event_type = link_perf_event_type(error);
        if (placement.perf_event_type < 0)
            return NULL;
    }

    placement.link = xcalloc(1, sizeof(*placement.link));
    int code = place_all(&placement);
    if (!code)
        return placement.link;
    discard(request->closer, placement.link);
    explain_failure(request, code, error);
    return NULL;
}
