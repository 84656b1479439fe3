#include "collectors/kernel/calibrate.h"

#include "base/clock.h"
#include "base/vec.h"
#include "collectors/kernel/helper.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BATCH_CALLS = 16,
    MIN_BATCHES = 5,
    MAX_BATCHES = 256,
    ANSWER_TIMEOUT_S = 10,
};

#define RUN_BUDGET_NS (2 * NS_PER_MS)

struct batches {
    size_t count;
    int64_t took_ns[MAX_BATCHES];
};

struct calibrator {
    struct specimens specimens;
    enum link_method method;
    struct link_closer *closer;
    VEC(struct link *) links;
    pid_t pid;
    int socket_fd;
};

static void time_batches(const struct specimen *specimen, struct batches *batches)
{
    int64_t start_ns = clock_monotonic_ns();
    int64_t before_ns = start_ns;
    while (batches->count < MAX_BATCHES &&
           (batches->count < MIN_BATCHES || before_ns - start_ns < RUN_BUDGET_NS)) {
        for (int i = 0; i < BATCH_CALLS; i++)
            specimen->call();
        int64_t after_ns = clock_monotonic_ns();
        batches->took_ns[batches->count++] = after_ns - before_ns;
        before_ns = after_ns;
    }
}

/* The helper's whole life. It ends with the socket, so also when perfdash is killed. */
static void serve(const struct specimens *specimens, int socket_fd)
{
    uint8_t shape = 0;
    while (read(socket_fd, &shape, 1) == 1 && shape < SHAPE_COUNT) {
        struct batches batches = {0};
        time_batches(&specimens->shapes[shape], &batches);
        send(socket_fd, &batches, sizeof(batches), MSG_NOSIGNAL);
    }
    helper_exit(0);
}

static bool start_helper(struct calibrator *calibrator, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(error, errno, "cannot start the calibration");
    calibrator->socket_fd = ends[0];
    struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_S};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));

    calibrator->pid = helper_fork("perfdash-costs", &ends[1], 1);
    if (calibrator->pid == 0)
        serve(&calibrator->specimens, ends[1]);
    int code = errno;
    close(ends[1]);
    return calibrator->pid > 0 || error_system(error, code, "cannot start the calibration");
}

struct calibrator *calibrator_create(enum link_method method, struct link_closer *closer,
                                     struct error *error)
{
    struct calibrator *calibrator = xcalloc(1, sizeof(*calibrator));
    *calibrator = (struct calibrator){.method = method, .closer = closer, .socket_fd = -1};
    if (specimens_init(&calibrator->specimens, error) && start_helper(calibrator, error))
        return calibrator;
    calibrator_destroy(calibrator);
    return NULL;
}

void calibrator_destroy(struct calibrator *calibrator)
{
    if (!calibrator)
        return;
    if (calibrator->pid > 0) {
        kill(calibrator->pid, SIGKILL);
        helper_wait(calibrator->pid);
    }
    vec_each(link, &calibrator->links)
        link_close(calibrator->closer, *link);
    vec_finish(&calibrator->links);
    if (calibrator->socket_fd >= 0)
        close(calibrator->socket_fd);
    specimens_finish(&calibrator->specimens);
    free(calibrator);
}

pid_t calibrator_pid(const struct calibrator *calibrator)
{
    return calibrator->pid;
}

static bool attach_site(struct calibrator *calibrator, int program_fd, struct link_site site,
                        bool on_return, struct error *error)
{
    struct link_request request = {
        .method = calibrator->method,
        .program_fd = program_fd,
        .file_fd = calibrator->specimens.file_fd,
        .pid = calibrator->pid,
        .on_return = on_return,
        .sites = &site,
        .site_count = 1,
        .closer = calibrator->closer,
    };
    struct link *link = link_create(&request, error);
    if (!link)
        return false;
    vec_push(&calibrator->links, link);
    return !site.refused || error_fail(error, "the kernel refuses to probe perfdash's own code");
}

bool calibrator_attach(struct calibrator *calibrator, enum specimen_shape shape,
                       const struct calibration_probes *probes, struct error *error)
{
    const struct specimen *specimen = &calibrator->specimens.shapes[shape];
    struct link_site entry = {.file_offset = specimen->entry_offset,
                              .cookie = probes->entry_cookie};
    struct link_site end = {.file_offset = specimen->exit_offset, .cookie = probes->exit_cookie};
    bool on_return = shape == SHAPE_TRAMPOLINE;
    return attach_site(calibrator, on_return ? probes->return_program_fd : probes->program_fd, end,
                       on_return, error) &&
           attach_site(calibrator, probes->program_fd, entry, false, error);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

bool calibrator_run(struct calibrator *calibrator, enum specimen_shape shape,
                    struct calibration *result, struct error *error)
{
    uint8_t request = (uint8_t)shape;
    struct batches batches;
    if (send(calibrator->socket_fd, &request, 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(recv(calibrator->socket_fd, &batches, sizeof(batches), 0)) !=
            sizeof(batches))
        return error_fail(error, "the calibration process did not answer");

    qsort(batches.took_ns, batches.count, sizeof(batches.took_ns[0]), compare_times);
    int64_t median_ns = batches.took_ns[batches.count / 2];
    *result = (struct calibration){
        .call_ns = (double)median_ns / BATCH_CALLS,
        .calls = (int64_t)batches.count * BATCH_CALLS,
    };
    return true;
}
