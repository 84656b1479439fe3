/* Which end of a connection a process's socket is, by the kernel's tables in /proc/PID/net. */
#pragma once

#include "base/table.h"

#include <sys/types.h>

enum socket_role {
    SOCKET_UNKNOWN,  /* also either end of a socket pair, and a client's end of a unix socket */
    SOCKET_SERVING,  /* it listens, was accepted, or takes datagrams: requests come in by it */
    SOCKET_OUTGOING, /* a TCP connection that the process has opened: replies come in by it */
};

/* Zeroed is ready. */
struct sockets {
    struct table roles; /* by inode, plus 1 */
    int64_t spent_ns;   /* on reading tables, which on a large machine is slow and so is limited */
};

void sockets_finish(struct sockets *sockets);
/* `inode` is that of the socket at descriptor `fd` of thread `tid`. */
enum socket_role sockets_role(struct sockets *sockets, pid_t tid, int fd, uint64_t inode);
