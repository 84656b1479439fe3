/* Names for what a thread waits in and on. */
#pragma once

#include "bpf/episodes.h"
#include "collectors/symbols/space.h"

/* "fsync", or "page fault" for PD_NO_SYSCALL. NULL if it is unknown. */
const char *syscall_name(int number);

/* A path, a socket's peer or the like. NULL if there is none. The caller frees it. */
char *object_name(const struct pd_object *object);
bool object_is_on_network(const struct pd_object *object);
/* Whether it is a socket whose peer is on this machine. */
bool object_is_local_socket(const struct pd_object *object);

/* The variable that holds a lock, or else its address. The caller frees it. */
char *lock_name(const struct space *space, uint64_t address);
