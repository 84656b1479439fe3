#include "collectors/target/debuggers.h"

#include "bpf/analyzer.h"
#include "bpf/stops.skel.h"
#include "collectors/proc/task.h"

#include <string.h>

struct debugger_watch {
    struct stops_bpf *skeleton;
    struct ring_buffer *ring;
};

static pid_t status_pid(pid_t tid, const char *key)
{
    char status[4096];
    uint64_t number = 0;
    task_file_read(tid, 0, "status", status, sizeof status);
    task_status_number(status, key, &number);
    return (pid_t)number;
}

bool debugger_is_attached(pid_t tid)
{
    /* The second is the process that holds the command of `perfdash run`. */
    static const char *const harmless[] = {"strace", "run-tracer"};
    pid_t tracer_tid = status_pid(tid, "TracerPid");
    pid_t tracer = tracer_tid ? status_pid(tracer_tid, "Tgid") : 0;
    if (!tracer)
        return false;
    char name[32];
    task_name_read(tracer, 0, name, sizeof name);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strcmp(name, harmless[i]) == 0)
            return false;
    return true;
}

static int discard(void *context, void *record, size_t size)
{
    (void)context;
    (void)record;
    (void)size;
    return 0;
}

struct debugger_watch *debugger_watch_create(void)
{
    struct debugger_watch *watch = xcalloc(1, sizeof *watch);
    watch->skeleton = stops_bpf__open_and_load();
    if (watch->skeleton && stops_bpf__attach(watch->skeleton) == 0)
        watch->ring = ring_buffer__new(debugger_watch_fd(watch), discard, NULL, NULL);
    if (watch->ring)
        return watch;
    debugger_watch_destroy(watch);
    return NULL;
}

void debugger_watch_destroy(struct debugger_watch *watch)
{
    if (!watch)
        return;
    ring_buffer__free(watch->ring);
    stops_bpf__destroy(watch->skeleton);
    free(watch);
}

int debugger_watch_fd(const struct debugger_watch *watch)
{
    return watch ? bpf_map__fd(watch->skeleton->maps.stops) : -1;
}

bool debugger_watch_has_fired(struct debugger_watch *watch)
{
    return watch && ring_buffer__consume(watch->ring) > 0;
}
