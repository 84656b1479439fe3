/*
 * Keeps a command's output while the dashboard has the terminal. A small process copies it from a
 * pipe to a file, so the command can go on writing whatever becomes of perfdash or of the disk.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Zeroed captures nothing. */
struct capture {
    char *path;
    int file_fd;
    pid_t relay;
};

/* Returns the descriptor that the command is to write to, or -1. The caller closes it. */
int capture_init(struct capture *capture, struct error *error);
/* Shows the output on stdout. The file stays, and is named, if it is long or may yet grow. */
void capture_finish(struct capture *capture);
