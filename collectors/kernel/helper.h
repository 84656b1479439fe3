/*
 * A helper is a child process of perfdash's own, for work that must not happen in the target or in
 * perfdash itself. The rest of perfdash does not notice it: it raises no SIGCHLD, `wait` for any
 * child passes it over, and it keeps no terminal, pipe or probe open.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Like fork. The child has every signal blocked and only `kept_fds`, which this sorts. It may make
 * system calls and nothing more (other threads' locks stay taken), and ends with helper_exit. */
pid_t helper_fork(const char *name, int *kept_fds, size_t kept_count);
void helper_exit(int status) __attribute__((noreturn));
/* Waits for the helper to end. Returns its exit status, or -1 if a signal ended it. */
int helper_wait(pid_t pid);
