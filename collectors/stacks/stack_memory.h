/* The memory that a walk reads: a copy of the top of a stack, and past it the live process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The part of a live process that was read last. */
struct memory_window {
    pid_t tid;
    uint64_t address;
    size_t size;
    uint8_t bytes[8192];
};

/* Knows the return addresses that the kernel's trampoline has replaced. */
struct trampoline_lookup {
    /* The one that was stored at `frame`, or 0. May be NULL. */
    uint64_t (*return_address_at)(const void *context, uint64_t frame);
    const void *context;
};

struct stack_memory {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    struct memory_window *live; /* NULL: there is only the copy */
    struct trampoline_lookup trampoline_lookup;
    bool left_copy; /* set once a word has come from `live` */
};

/* Empties the window and points it at the process that `tid` is in. */
void memory_window_reset(struct memory_window *window, pid_t tid);

bool stack_memory_read(struct stack_memory *memory, uint64_t address, uint64_t *word);
