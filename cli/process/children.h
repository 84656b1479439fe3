/* What the commands of `run` and of the watchdog have in common. */
#pragma once

/*
 * Our environment with `changes` made, for execve. "NAME=value" sets a variable and "NAME" removes
 * it; NULL ends them. The strings are not copied: the caller frees only the array.
 */
char **child_environment(const char *const *changes);

struct child_text {
    char text[64];
};

/* "exited with status 3" or "was killed by SIGSEGV", for a status from waitpid. */
struct child_text child_describe_end(int wait_status);
/* Sleeps for a moment, between two looks at a child that is about to end. */
void child_pause(void);
