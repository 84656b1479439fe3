/*
 * Uprobes in one file for one process: a `uprobe_multi` link where the kernel has a sound one, and
 * perf events elsewhere. The kernel removes them when perfdash ends, however it ends.
 */
#pragma once

#include "base/error.h"
#include "collectors/kernel/link_method.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct link_site {
    uint64_t file_offset;
    uint64_t semaphore_offset; /* 0 for none */
    uint64_t cookie;
    /* Set by link_create: the kernel will not probe this instruction. Finding that out is slow, so
     * a site that is already marked is skipped. The kernel judges only what the process has mapped.
     */
    bool refused;
};

struct link_closer;

struct link_request {
    enum link_method method;
    int program_fd;
    int file_fd;
    pid_t pid; /* never 0. LINK_MULTI: the process. LINK_PERF: a live thread of it */
    bool on_return;
    struct link_site *sites; /* placed in this order */
    size_t site_count;
    struct link_closer *closer; /* optional: takes what was placed if the request fails half-way */
};

struct link;

/* Places every site that the kernel accepts and marks the rest. NULL if the request as a whole
 * fails; `error->code` is ESRCH if the process has gone. */
struct link *link_create(const struct link_request *request, struct error *error);

/* Whether the kernel has `uprobe_multi` links that follow every thread of a process. `program_fd`
 * was loaded for LINK_MULTI. Nothing is attached, so there is nothing to wait for. */
bool link_multi_is_sound(int program_fd);
/* The kernel's number for uprobe perf events, or -1. */
int link_perf_event_type(struct error *error);

/* Removing probes waits for the kernel, for up to a fifth of a second each. A closer does that in
 * the background, several at a time, on threads that exist only while there is work. */
struct link_closer *link_closer_create(void);
/* Takes over `link`, which may be NULL, and returns at once. Its probes may fire a little longer.
 */
void link_close(struct link_closer *closer, struct link *link);
/* The links that are not yet gone. */
size_t link_closer_backlog(struct link_closer *closer);
/* Waits until there are none, for at most `most_ns`. */
void link_closer_wait(struct link_closer *closer, int64_t most_ns);
/* Returns within about half a second. What is left by then is removed by a process that holds no
 * terminal, pipe or other file of ours, so that nobody waits for it. */
void link_closer_destroy(struct link_closer *closer);
