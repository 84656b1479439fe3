#include "collectors/runtimes/dotnet/relay.h"

#include "base/clock.h"
#include "collectors/kernel/helper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Once perfdash has gone, the runtime has so long from the stop to end its stream. */
#define PATIENCE_NS (500 * NS_PER_MS)

enum {
    ROOM_BYTES = 64 << 20,
    PIECE_BYTES = 1 << 20, /* memory is given back in these */
};

/* The reply that begins a session. */
struct __attribute__((packed)) session_reply {
    struct ipc_header header;
    uint64_t session;
};

struct pump {
    const struct endpoint *endpoint;
    int target_fd, perfdash_fd; /* -1 once closed */
    int stop_fd;
    uint8_t *ring;
    uint64_t received, passed;
    struct session_reply reply;
    bool is_asked_to_stop;
    int64_t give_up_ns;
};

/* A stop discards a SIGCONT that is pending, after which its timer is silent, so there are two.
 * Returns a descriptor from which the signals must be read. */
static int keep_continuing(void)
{
    for (int i = 1; i <= 2; i++) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
        struct itimerspec period = {.it_interval.tv_sec = 2, .it_value.tv_sec = i};
        int timer = 0;
        if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
            syscall(SYS_timer_settime, timer, 0, &period, NULL);
    }
    sigset_t continuing;
    sigemptyset(&continuing);
    sigaddset(&continuing, SIGCONT);
    return signalfd(-1, &continuing, SFD_NONBLOCK);
}

/* A shutdown also holds for copies that a fork has made. */
static void hang_up(int *fd)
{
    shutdown(*fd, SHUT_RDWR);
    close(*fd);
    *fd = -1;
}

static bool has_failed(ssize_t result)
{
    return result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR);
}

static void receive(struct pump *pump)
{
    if (pump->perfdash_fd < 0 && pump->received >= sizeof pump->reply)
        pump->passed = pump->received = ROOM_BYTES;
    size_t offset = pump->received % ROOM_BYTES;
    size_t waiting = pump->received - pump->passed;
    ssize_t got = 0;
    if (waiting < ROOM_BYTES - 2 * PIECE_BYTES)
        got = recv(pump->target_fd, pump->ring + offset, MIN(ROOM_BYTES - offset, PIECE_BYTES), 0);
    if (has_failed(got))
        hang_up(&pump->target_fd);
    else if (got > 0 && pump->received < sizeof pump->reply)
        memcpy(&pump->reply, pump->ring, sizeof pump->reply);
    pump->received += (uint64_t)MAX(got, 0);
}

static void pass_on(struct pump *pump)
{
    size_t offset = pump->passed % ROOM_BYTES;
    size_t piece_left = PIECE_BYTES - offset % PIECE_BYTES;
    ssize_t sent = send(pump->perfdash_fd, pump->ring + offset,
                        MIN(pump->received - pump->passed, piece_left), MSG_NOSIGNAL);
    pump->passed += (uint64_t)MAX(sent, 0);
    if (sent == (ssize_t)piece_left)
        madvise(pump->ring + offset + piece_left - PIECE_BYTES, PIECE_BYTES, MADV_DONTNEED);
}

/* The connection stays open, for the runtime to answer on. */
static void stop_session(struct pump *pump)
{
    uint64_t session = pump->reply.session;
    pump->stop_fd = endpoint_connect(pump->endpoint);
    if (!ipc_send(pump->stop_fd, IPC_STOP_TRACING,
                  &(struct ipc_payload){(uint8_t *)&session, .count = sizeof session}, NULL))
        hang_up(&pump->target_fd);
}

static void attend(struct pump *pump, short from_target, short from_perfdash)
{
    if (!pump->is_asked_to_stop && from_perfdash & (POLLRDHUP | POLLHUP | POLLERR)) {
        pump->is_asked_to_stop = true;
        pump->give_up_ns = clock_monotonic_ns() + PATIENCE_NS;
    }
    if (from_perfdash & (POLLHUP | POLLERR))
        hang_up(&pump->perfdash_fd);
    if (from_target)
        receive(pump);
    if (pump->perfdash_fd >= 0 && pump->passed < pump->received)
        pass_on(pump);
    if (pump->is_asked_to_stop && pump->stop_fd < 0 && pump->target_fd >= 0 &&
        pump->received >= sizeof pump->reply)
        stop_session(pump);
}

static bool has_work(const struct pump *pump)
{
    if (pump->perfdash_fd < 0)
        return pump->target_fd >= 0 && clock_monotonic_ns() < pump->give_up_ns;
    return pump->target_fd >= 0 || pump->passed < pump->received;
}

_Noreturn static void run(struct pump *pump, enum ipc_command command,
                          const struct ipc_payload *payload)
{
    setsid();
    int signals_fd = keep_continuing();
    pump->ring = mmap(NULL, ROOM_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    pump->target_fd = endpoint_connect(pump->endpoint);
    bool has_begun = pump->ring != MAP_FAILED && ipc_send(pump->target_fd, command, payload, NULL);
    while (has_begun && has_work(pump)) {
        int wanted = (pump->is_asked_to_stop ? 0 : POLLRDHUP) |
                     (pump->passed < pump->received ? POLLOUT : 0);
        struct pollfd fds[] = {
            {pump->target_fd, POLLIN, 0},
            {pump->perfdash_fd, (short)wanted, 0},
            {signals_fd, POLLIN, 0},
        };
        struct signalfd_siginfo ignored;
        if (poll(fds, COUNT_OF(fds), pump->perfdash_fd < 0 ? 50 : -1) < 0 && errno != EINTR)
            break;
        if (fds[2].revents && read(signals_fd, &ignored, sizeof ignored) < 0)
            continue;
        attend(pump, fds[0].revents, fds[1].revents);
    }
    hang_up(&pump->target_fd);
    helper_exit(0);
}

bool relay_init(struct relay *relay, const struct endpoint *endpoint, enum ipc_command command,
                const struct ipc_payload *payload, struct error *error)
{
    *relay = (struct relay){.fd = -1};
    int pair[2];
    if (!ipc_check_size(payload, error))
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return error_system(error, errno, "cannot make a socket");
    int kept[] = {pair[1], endpoint->fd};
    /* Its name keeps it out of a `killall -STOP perfdash`. */
    relay->pid = helper_fork("eventpipe-relay", kept, COUNT_OF(kept));
    if (relay->pid == 0)
        run(&(struct pump){endpoint, .perfdash_fd = pair[1], .stop_fd = -1}, command, payload);
    int code = errno;
    close(pair[1]);
    relay->fd = pair[0];
    return relay->pid > 0 || error_system(error, code, "cannot start a process");
}

void relay_stop(const struct relay *relay)
{
    shutdown(relay->fd, SHUT_WR);
    kill(relay->pid, SIGCONT);
}

void relay_finish(struct relay *relay)
{
    if (relay->fd >= 0)
        hang_up(&relay->fd);
    if (relay->pid > 0) {
        kill(relay->pid, SIGCONT);
        helper_wait(relay->pid);
    }
    relay->pid = 0;
}
