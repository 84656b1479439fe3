/*
 * Finding a .NET process's diagnostics socket, and connecting to it.
 *
 * The runtime listens on `$TMPDIR/dotnet-diagnostic-PID-STARTTIME-socket`, with all three as the
 * process sees them. So the path is not worked out here, but taken from the kernel's list of the
 * sockets in the process's network namespace, and resolved inside the process's root. Whoever can
 * write in that folder can put something else there, so each connection's peer is checked.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>
#include <sys/un.h>

struct endpoint {
    pid_t pid;
    int fd;                                  /* the socket's file, which `address` refers to */
    struct sockaddr_un address;              /* valid in a fork too */
    char folder[sizeof(struct sockaddr_un)]; /* that it is in, as the process sees it */
};

/* The error says why there is none and what to do. Its code is ENOENT if one may yet appear. */
bool endpoint_open(struct endpoint *endpoint, pid_t pid, struct error *error);
void endpoint_close(struct endpoint *endpoint);
/* A non-blocking connection to the process itself, or -1 with errno, which is EPERM for any other
 * peer. It makes only system calls, and never waits. */
int endpoint_connect(const struct endpoint *endpoint);

/* The value of the runtime's setting DOTNET_`name`, or else COMPlus_`name`, in the environment that
 * the process started with. NULL if it has none. The caller frees it. */
char *endpoint_setting(pid_t pid, const char *name);
/* Whether that setting is 0. */
bool endpoint_setting_is_off(pid_t pid, const char *name);
