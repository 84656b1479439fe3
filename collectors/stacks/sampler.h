/* Copies of one thread's registers and stack, taken by a software clock while it is on a CPU. */
#pragma once

#include "collectors/stacks/unwind.h"

enum {
    SAMPLER_MAX_STACK_BYTES = 63 * 1024 /* a record's size has 16 bits */
};

struct sampler_options {
    int64_t period_ns; /* of the thread's CPU time */
    uint32_t stack_bytes;
    size_t buffer_bytes; /* a power of two */
    bool once;
};

struct sampler;

/* NULL, with errno set, if the thread is gone or may not be sampled. */
struct sampler *sampler_create(pid_t tid, const struct sampler_options *options);
void sampler_destroy(struct sampler *sampler);

/* Readable when there is a sample; hung up when the thread has ended. */
int sampler_fd(const struct sampler *sampler);
/* The oldest sample, whose bytes are valid until the next call. False if there is none. */
bool sampler_next(struct sampler *sampler, struct stack_copy *copy);
