/* A goroutine's stack, from the head of Go's struct g, which is the same from Go 1.17 on. */
#pragma once

#include "collectors/stacks/unwind.h"

enum {
    GOROUTINE_MAX_FRAMES = 2048
};

struct goroutine {
    uint64_t stack_low, stack_high;
    uint64_t saved_stack_pointer, saved_pc;
    uint64_t machine; /* 0 while it is parked; otherwise what was saved may be out of date */
};

/* Appends the addresses of the first `most`. A program without symbols shows none. */
void goroutines_list(const struct space *space, pid_t tid, size_t most,
                     struct addresses *addresses);
bool goroutine_read(pid_t tid, uint64_t address, struct goroutine *goroutine);
/* The frames of one that is not running. 0 if it ran meanwhile. */
size_t goroutine_unwind(struct unwinder *unwinder, const struct space *space, pid_t tid,
                        uint64_t address, const struct goroutine *goroutine,
                        struct raw_frame frames[GOROUTINE_MAX_FRAMES]);
/* One that has ended keeps its last stack until it is used again. */
bool goroutine_has_ended(const struct stack *stack);
