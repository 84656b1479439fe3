#include "base/stream.h"

#include "base/clock.h"
#include "base/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_FLAGS = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    LOOK_AGAIN_MS = 20,
};

#define PATIENCE_NS (700 * NS_PER_MS)
#define PATIENCE_PER_BYTE_NS NS_PER_US

/* Global, as the signal that sets it is. */
static atomic_bool hurried;

void streams_hurry(void)
{
    hurried = true;
}

bool streams_are_hurried(void)
{
    return hurried;
}

static bool is_pipe(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

int stream_duplicate(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    bool writable = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    int own = writable && (is_pipe(path) || isatty(fd)) ? open(path, OPEN_FLAGS) : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

ssize_t stream_write_some(int fd, const char *bytes, size_t size, int wait_ms)
{
    if (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, wait_ms) <= 0)
        return 0;
    /* Another user's pipe cannot be opened afresh, but has room for PIPE_BUF once poll says so. */
    size = MIN(size, PIPE_BUF);
    ssize_t count = send(fd, bytes, size, MSG_DONTWAIT);
    if (count < 0 && errno == ENOTSOCK)
        count = write(fd, bytes, size);
    if (count >= 0 || (errno != EAGAIN && errno != EINTR))
        return count;
    /* A terminal polls as writable while another writer holds it. */
    poll(NULL, 0, MIN(wait_ms, 1));
    return 0;
}

size_t stream_write_all(int fd, const void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count <= 0 && errno != EINTR)
            break;
        done += (size_t)MAX(count, 0);
    }
    return done;
}

struct stream {
    int fd;
    int64_t patience_ns;
};

/* Charges the time from `since_ns` to the reader. False, with errno, once it has had too much. */
static bool keeps_waiting(struct stream *stream, int64_t since_ns)
{
    if (hurried)
        stream->patience_ns -= clock_monotonic_ns() - since_ns;
    if (stream->patience_ns <= 0)
        errno = STREAM_STALLED;
    return stream->patience_ns > 0;
}

static ssize_t write_cookie(void *cookie, const char *bytes, size_t size)
{
    struct stream *stream = cookie;
    size_t done = 0;
    for (int64_t since_ns = clock_monotonic_ns(); done < size && keeps_waiting(stream, since_ns);) {
        since_ns = clock_monotonic_ns();
        ssize_t count = stream_write_some(stream->fd, bytes + done, size - done, LOOK_AGAIN_MS);
        if (count < 0)
            break;
        done += (size_t)count;
        if (hurried)
            stream->patience_ns =
                MIN(stream->patience_ns + count * PATIENCE_PER_BYTE_NS, PATIENCE_NS);
    }
    return (ssize_t)done;
}

static int close_cookie(void *cookie)
{
    int status = close(((struct stream *)cookie)->fd);
    free(cookie);
    return status;
}

static FILE *open_cookie(struct stream stream)
{
    if (stream.fd < 0)
        return NULL;
    struct stream *cookie = xcalloc(1, sizeof *cookie);
    *cookie = stream;
    FILE *file = fopencookie(cookie, "w",
                             (cookie_io_functions_t){.write = write_cookie, .close = close_cookie});
    if (!file)
        close_cookie(cookie);
    return file;
}

FILE *stream_open_stdout(void)
{
    return open_cookie((struct stream){stream_duplicate(STDOUT_FILENO), PATIENCE_NS});
}

FILE *stream_open_path(const char *path)
{
    struct stream stream = {.patience_ns = PATIENCE_NS};
    /* ENXIO: a FIFO that has no reader yet. */
    while ((stream.fd = open(path, OPEN_FLAGS)) < 0 && errno == ENXIO && is_pipe(path)) {
        int64_t since_ns = clock_monotonic_ns();
        poll(NULL, 0, LOOK_AGAIN_MS);
        if (!keeps_waiting(&stream, since_ns))
            break;
    }
    return open_cookie(stream);
}
