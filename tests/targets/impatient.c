/* Waits on a socket with a timeout, on two threads, while a child ends. It expects no EINTR. */
#include "target.h"

#include <errno.h>
#include <pthread.h>
#include <sys/socket.h>

PROBED void *work(void *unused)
{
    int ends[2];
    char byte = 0;
    const struct timeval timeout = {.tv_usec = 400000};

    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    MUST(recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN);
    return unused;
}

int main(void)
{
    pthread_t thread;

    if (fork() == 0) {
        target_sleep(150 * MS);
        _exit(0);
    }
    MUST(pthread_create(&thread, NULL, work, NULL) == 0);
    KEEP(work(NULL));
    MUST(pthread_join(thread, NULL) == 0);
    return 0;
}
