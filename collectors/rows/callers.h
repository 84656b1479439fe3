/* Who calls each function, by the return addresses that the kernel has counted. */
#pragma once

#include "collectors/target/target.h"

#include <sys/types.h>

struct known_caller {
    uint64_t return_address; /* in the process */
    pid_t pid;
    uint32_t exec_id;
    int64_t calls;
    const struct frame *frame; /* NULL if the process had gone */
};

struct known_callers VEC_OF(struct known_caller *);

struct callers *callers_create(struct target *target);
void callers_destroy(struct callers *callers);

void callers_poll(struct callers *callers);
/* Whether the kernel has no room for more, as of the last poll. */
bool callers_are_full(const struct callers *callers);
/* As of the last poll; NULL if there are none. */
const struct known_callers *callers_of(const struct callers *callers, uint32_t row_id);
/* Likewise; 0 for an address that is not known. */
int64_t callers_calls_from(const struct callers *callers, uint32_t row_id, uint64_t return_address);
void callers_collect(const struct callers *callers, struct arena *arena, struct row *row);
