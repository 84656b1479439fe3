/* A fiber's stack, from the head of Go's struct g, which is the same from Go 1.17 on. */
#pragma once

#include "collectors/stacks/unwind.h"

enum {
    FIBER_MAX_FRAMES = 2048
};

struct fiber {
    uint64_t stack_low, stack_high;
    uint64_t saved_stack_pointer, saved_pc;
    uint64_t machine; /* 0 while it is parked; otherwise what was saved may be out of date */
};

/* Where the process keeps its list of them; 0 for a program without symbols. */
uint64_t fibers_list_address(const struct space *space);
/* Appends the addresses of the first `most`. */
void fibers_list(uint64_t list_address, pid_t tid, size_t most, struct addresses *addresses);
/* From the first words of its struct. */
struct fiber fiber_decode(const uint64_t *words);
bool fiber_read(pid_t tid, uint64_t address, struct fiber *fiber);
/* The frames of one that is not running. 0 if it ran meanwhile. */
size_t fiber_unwind(struct unwinder *unwinder, const struct space *space, pid_t tid,
                    uint64_t address, const struct fiber *fiber,
                    struct raw_frame frames[FIBER_MAX_FRAMES]);
/* One that has ended keeps its last stack until it is used again. */
bool fiber_has_ended(const struct stack *stack);
