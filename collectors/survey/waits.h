/*
 * What a blocked thread is waiting for, by its system call and the descriptors in that. A thread
 * that waits for its next request is idle, and one that waits within a request is held up. The
 * system call often tells which; cpu_profile.h judges the rest by their stacks.
 */
#pragma once

#include "collectors/survey/sockets.h"
#include "collectors/survey/watch.h"

/* Where a thread waits for several things at once, the later in this list decides. */
enum wait_kind {
    WAIT_UNSURE,    /* a pipe, a child, a timer: the program may use it either way */
    WAIT_FUTEX,     /* likewise, unless the stack shows that it is a lock */
    WAIT_SLEEP,     /* for time to pass */
    WAIT_FOR_REPLY, /* on a connection that the process has opened */
    WAIT_HELD_UP,   /* for the disk, a file's lock, a connection, or room to write */
    WAIT_FOR_WORK,  /* for a client, its next request, a signal, or standard input */
    WAIT_OVER,      /* the thread has moved on since its stack was read */
};

/* Zeroed is ready. */
struct wait_reader {
    struct sockets sockets;
    struct table epolls; /* by pid and descriptor: what a wait for it is, plus 1 */
};

void wait_reader_finish(struct wait_reader *reader);
/* Call it at once for a sighting of a blocked thread. */
enum wait_kind wait_read(struct wait_reader *reader, const struct sighting *sighting);
