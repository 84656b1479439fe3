/* Each line makes one call of handle() slow, for a cause that the line names. */
#include "target.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>

pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static sem_t has_news;

INLINED void checksum_block(void)
{
    for (int i = 0; i < 100000; i++)
        KEEP(i);
}

PROBED void checksum(int64_t ns)
{
    for (int64_t end_ns = target_now_ns() + ns; target_now_ns() < end_ns;)
        checksum_block();
}

static void (*volatile codec)(int64_t) = checksum;

PROBED void nap(int64_t ns)
{
    KEEP(target_sleep(ns));
}

/* Its frames take 20 KB. */
PROBED void descend(int depth, int64_t ns)
{
    char padding[1000];
    KEEP(padding);
    if (depth)
        descend(depth - 1, ns);
    else
        nap(ns);
    KEEP(0);
}

PROBED void announce(void)
{
    MUST(sem_post(&has_news) == 0);
}

static void *herald(void *ns)
{
    prctl(PR_SET_NAME, "herald");
    target_sleep((intptr_t)ns);
    announce();
    return NULL;
}

PROBED void ask_upstream(int port, bool polls)
{
    struct sockaddr_in peer = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    char byte;
    MUST(connect(fd, (struct sockaddr *)&peer, sizeof peer) == 0);
    MUST(!polls || poll(&(struct pollfd){fd, POLLIN, 0}, 1, 60000) == 1);
    MUST(recv(fd, &byte, 1, 0) == 1);
    close(fd);
}

static void *echo(void *fd)
{
    for (char byte; read((intptr_t)fd, &byte, 1) == 1;)
        MUST(write((intptr_t)fd, &byte, 1) == 1);
    return NULL;
}

/* Switches as fast as it can. */
PROBED void chatter(int64_t ns)
{
    int ends[2];
    pthread_t thread;
    char byte = 0;
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    MUST(pthread_create(&thread, NULL, echo, (void *)(intptr_t)ends[1]) == 0);
    for (int64_t end_ns = target_now_ns() + ns; target_now_ns() < end_ns;)
        MUST(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
    close(ends[0]);
    MUST(pthread_detach(thread) == 0);
}

PROBED void take_both(pthread_mutex_t *one, pthread_mutex_t *other)
{
    pthread_mutex_lock(one);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(other);
    KEEP(0);
}

static void *rival(void *unused)
{
    prctl(PR_SET_NAME, "rival");
    take_both(&second_lock, &first_lock);
    return unused;
}

PROBED void handle(const char *line)
{
    int64_t ns = target_number(line) * MS;
    pthread_t thread;
    if (target_asks(line, "compute")) {
        codec(ns);
    } else if (target_asks(line, "mixed")) {
        checksum(ns / 4);
        nap(ns * 3 / 4);
    } else if (target_asks(line, "naps")) {
        for (int64_t end_ns = target_now_ns() + ns; target_now_ns() < end_ns;)
            nap(MS / 10);
    } else if (target_asks(line, "chatter")) {
        chatter(ns / 4);
        nap(ns);
    } else if (target_asks(line, "deep")) {
        descend(20, ns);
    } else if (target_asks(line, "news")) {
        MUST(pthread_create(&thread, NULL, herald, (void *)(intptr_t)ns) == 0);
        MUST(sem_wait(&has_news) == 0 && pthread_detach(thread) == 0);
    } else if (target_asks(line, "recv") || target_asks(line, "poll")) {
        ask_upstream((int)target_number(line), target_asks(line, "poll"));
    } else if (target_asks(line, "open")) {
        close(open(line + strlen("open "), O_RDONLY));
    } else if (target_asks(line, "deadlock")) {
        MUST(pthread_barrier_init(&both_hold_one, NULL, 2) == 0);
        MUST(pthread_create(&thread, NULL, rival, NULL) == 0);
        take_both(&first_lock, &second_lock);
    }
    KEEP(0);
}

static void *nap_for_ever(void *unused)
{
    for (;;)
        handle("naps 30");
    return unused;
}

/* An argument is a number of further threads that make calls. */
int main(int argc, char **argv)
{
    MUST(sem_init(&has_news, 0, 0) == 0);
    pthread_t thread;
    for (int i = 0; argc > 1 && i < strtol(argv[1], NULL, 10); i++)
        MUST(pthread_create(&thread, NULL, nap_for_ever, NULL) == 0);
    for (const char *line; (line = target_next());)
        handle(line);
}
