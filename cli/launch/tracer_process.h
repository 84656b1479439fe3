/* The process that traces the command with ptrace. tracer.h has the concept. */
#pragma once

#include "cli/launch/hold.h"

/*
 * For a fresh fork of perfdash. It sends an int, which is 0 or the errno of a failure to trace
 * `command`. Then it sends a struct hold for each hold and takes a struct release in answer, until
 * the other end of `socket_fd` is closed.
 */
_Noreturn void tracer_process_run(int socket_fd, pid_t command, bool follows_forks,
                                  struct hold_flags *flags);
