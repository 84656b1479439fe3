/*
 * A server that is mostly idle, with its clients and its backend as threads of the same process.
 *
 * Idle:     await_request (a client's socket), await_job (a pool), await_tick (a timer)
 * Held up:  take_ledger (a mutex), ask_backend (a socket), await_row (a condition)
 */
#include "target.h"

#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

enum {
    QUIET_CLIENTS = 8,
};

struct connection {
    int client_fd, server_fd;
    void (*handler)(void);
};

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static struct connection backend;

INLINED void wait_on_condition(int64_t ns)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    int64_t end_ns = target_now_ns() + ns;
    struct timespec end = {end_ns / (1000 * MS), end_ns % (1000 * MS)};
    pthread_mutex_lock(&mutex);
    pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &end);
    pthread_mutex_unlock(&mutex);
}

PROBED void await_request(int fd)
{
    char byte;
    poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
    MUST(read(fd, &byte, 1) == 1);
}

PROBED void await_job(void)
{
    wait_on_condition(20 * MS);
}

PROBED void await_tick(void)
{
    KEEP(target_sleep(50 * MS));
}

PROBED void take_ledger(void)
{
    pthread_mutex_lock(&ledger);
    pthread_mutex_unlock(&ledger);
    KEEP(0);
}

PROBED void ask_backend(void)
{
    char byte = 0;
    MUST(write(backend.client_fd, &byte, 1) == 1 && read(backend.client_fd, &byte, 1) == 1);
}

PROBED void await_row(void)
{
    wait_on_condition(20 * MS);
}

PROBED void compute(void)
{
    for (int64_t end_ns = target_now_ns() + 2 * MS; target_now_ns() < end_ns;)
        for (int i = 0; i < 100000; i++)
            KEEP(i);
}

static void *serve(void *argument)
{
    const struct connection *connection = argument;
    for (;;) {
        await_request(connection->server_fd);
        compute();
        connection->handler();
        MUST(write(connection->server_fd, "", 1) == 1);
    }
    return NULL;
}

static void *be_client(void *argument)
{
    const struct connection *connection = argument;
    for (char byte = 0;;) {
        MUST(write(connection->client_fd, &byte, 1) == 1);
        MUST(read(connection->client_fd, &byte, 1) == 1);
        target_sleep(25 * MS);
    }
    return NULL;
}

static void *be_backend(void *unused)
{
    for (char byte; read(backend.server_fd, &byte, 1) == 1;) {
        target_sleep(20 * MS);
        MUST(write(backend.server_fd, &byte, 1) == 1);
    }
    return unused;
}

static void *hog_ledger(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&ledger);
        target_sleep(47 * MS);
        pthread_mutex_unlock(&ledger);
        target_sleep(MS);
    }
    return unused;
}

static void *be_in_pool(void *unused)
{
    for (;;)
        await_job();
    return unused;
}

static void *keep_time(void *unused)
{
    for (;;)
        await_tick();
    return unused;
}

INLINED void start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, routine, argument) == 0);
}

INLINED void connect_ends(struct connection *connection)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    MUST(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
    MUST(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    connection->client_fd = socket(AF_INET, SOCK_STREAM, 0);
    MUST(connect(connection->client_fd, (struct sockaddr *)&address, size) == 0);
    connection->server_fd = accept(listener, NULL, NULL);
}

int main(void)
{
    static struct connection connections[3 + QUIET_CLIENTS] = {
        {.handler = take_ledger}, {.handler = ask_backend}, {.handler = await_row}};
    connect_ends(&backend);
    start(be_backend, NULL);
    start(hog_ledger, NULL);
    start(keep_time, NULL);
    for (int i = 0; i < 3 + QUIET_CLIENTS; i++) {
        connect_ends(&connections[i]);
        start(serve, &connections[i]);
        start(connections[i].handler ? be_client : be_in_pool, &connections[i]);
    }
    while (target_next())
        continue;
    return 0;
}
