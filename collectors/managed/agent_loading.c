#include "collectors/managed/agent_loading.h"

#include "agent/dotnet/requests.h"
#include "base/clock.h"
#include "collectors/recorded/agent_file.h"
#include "collectors/recorded/agent_link.h"
#include "collectors/runtimes/dotnet/ipc.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define ATTACH_LIMIT_NS (10 * NS_PER_S)

/* The runtime's reasons for a refusal. */
#define PROFILER_ALREADY_ACTIVE 0x8013136aU
#define RUNTIME_UNINITIALIZED 0x80131371U
#define NOT_YET_AVAILABLE 0x8013135bU
#define LIBRARY_NOT_LOADED 0x8007007eU
#define OUT_OF_MEMORY 0x8007000eU

enum {
    RETRY_US = 1000
};

static const uint8_t library[] = {
#include "agent/shipped_agent.h"
};

static bool explain_refusal(pid_t pid, uint32_t status, const char *path, struct error *error)
{
    if (status == PROFILER_ALREADY_ACTIVE)
        error_fail(error,
                   "process %d already has another profiler, such as a monitoring vendor's, and "
                   ".NET allows only one. Its events and counters can still be read",
                   pid);
    else if (status == LIBRARY_NOT_LOADED)
        error_fail(error,
                   "process %d could not load the agent from %s: a security policy may forbid it "
                   "to run code from there. Start it with another TMPDIR",
                   pid, path);
    else if (status == OUT_OF_MEMORY)
        error_fail(error,
                   "the agent could not start in process %d: it needs a thread, three descriptors "
                   "and a sparse memory file of %zu MB, within that process's limits",
                   pid, sizeof(struct dotnet_shared) >> 20);
    else if (status)
        error_prefix(error, "cannot load the agent");
    if (status == RUNTIME_UNINITIALIZED || status == NOT_YET_AVAILABLE)
        error->code = EAGAIN;
    return false;
}

static bool attach_profiler(const struct endpoint *endpoint, bool is_starting, struct error *error)
{
    struct agent_file file;
    if (!agent_file_create(&file, endpoint->pid, endpoint->folder,
                           (struct bytes){library, sizeof library}, error))
        return false;
    struct ipc_payload payload = {0};
    ipc_put_u32(&payload, ATTACH_LIMIT_NS / NS_PER_MS);
    ipc_put_bytes(&payload, DOTNET_AGENT_CLSID, strlen(DOTNET_AGENT_CLSID));
    ipc_put_string(&payload, file.path);

    ipc_put_u32(&payload, 1);
    ipc_put_bytes(&payload, &(uint8_t){is_starting}, 1);
    struct ipc_reply *reply = xcalloc(1, sizeof *reply);
    bool ok = ipc_request(endpoint, IPC_ATTACH_PROFILER, &payload, ATTACH_LIMIT_NS, reply, error) ||
              explain_refusal(endpoint->pid, reply->hresult, file.path, error);
    free(reply);
    vec_finish(&payload);
    agent_file_remove(&file);
    return ok;
}

/* The error's code is EAGAIN if the runtime has not got far enough yet. */
static bool try_loading(pid_t pid, bool is_starting, struct error *error)
{
    /* The runtime itself lets a profiler attach in spite of this. */
    if (endpoint_setting_is_off(pid, "EnableDiagnostics_Profiler"))
        return error_fail(
            error,
            "process %d has opted out of profilers, with "
            "DOTNET_EnableDiagnostics_Profiler=0, so its methods cannot be timed. Its "
            "events and counters can still be read",
            pid);
    struct endpoint endpoint;
    int version = 0;
    if (!ipc_open(&endpoint, pid, &version, error)) {
        error->code = error->code == ENOENT ? EAGAIN : error->code;
        return false;
    }
    bool ok = attach_profiler(&endpoint, is_starting, error);
    endpoint_close(&endpoint);
    return ok;
}

static bool load(pid_t pid, bool is_starting, struct error *error)
{
    /* Another perfdash may be loading it at the same moment. */
    *error = (struct error){0};
    return agent_is_in(pid) || try_loading(pid, is_starting, error) || agent_is_in(pid);
}

bool agent_load(pid_t pid, struct error *error)
{
    struct error failure;
    bool ok = load(pid, false, &failure);
    if (!ok && error)
        *error = failure;
    return ok;
}

struct agent_loader {
    pid_t pid;
    pthread_t thread;
    bool has_thread, is_loaded;
    atomic_bool is_done, gives_up;
    struct error error;
};

static void *keep_trying(void *context)
{
    struct agent_loader *loader = context;
    int64_t limit_ns = clock_monotonic_ns() + ATTACH_LIMIT_NS;
    while (!(loader->is_loaded = load(loader->pid, true, &loader->error)) &&
           loader->error.code == EAGAIN && !loader->gives_up && clock_monotonic_ns() < limit_ns)
        usleep(RETRY_US);
    loader->is_done = true;
    return NULL;
}

struct agent_loader *agent_loader_start(pid_t pid)
{
    struct agent_loader *loader = xcalloc(1, sizeof *loader);
    loader->pid = pid;
    int code = pthread_create(&loader->thread, NULL, keep_trying, loader);
    loader->has_thread = code == 0;
    if (code)
        loader->is_done = !error_system(&loader->error, code, "cannot start a thread");
    return loader;
}

bool agent_loader_is_done(struct agent_loader *loader, int64_t patience_ns)
{
    int64_t limit_ns = clock_monotonic_ns() + patience_ns;
    while (!loader->is_done && clock_monotonic_ns() < limit_ns)
        usleep(RETRY_US);
    return loader->is_done;
}

bool agent_loader_finish(struct agent_loader *loader, struct error *error)
{
    loader->gives_up = true;
    if (loader->has_thread)
        pthread_join(loader->thread, NULL);
    bool is_loaded = loader->is_loaded;
    if (!is_loaded && error)
        *error = loader->error;
    free(loader);
    return is_loaded;
}
