/*
 * The recent episodes (bpf/episodes.h) of each of the target's threads and fibers, kept until a
 * call that they belong to proves slow.
 *
 * Memory is bounded. As episodes age, those that are alike are added up, over stretches that stay
 * short beside their age. If that is not enough, the oldest and lightest go.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "snapshot/snapshot.h"

#include <sys/types.h>

/* A stack as addresses, innermost first. They are named only if a slow call needs them. */
struct addresses_seen {
    const uint64_t *items;
    size_t count;
};

struct episode {
    enum why_state state;
    int64_t end_ns, length_ns;
    int64_t weight_ns;     /* more than its length for a sample, and less for a sum */
    int64_t call_start_ns; /* of the outermost probed call around it, or 0 */
    struct addresses_seen stack;
    const char *reason, *syscall; /* static, or NULL */
    const char *object;           /* or NULL */
    uint64_t lock;                /* the address that is waited on, or 0 */
    struct {
        pid_t pid, tid;
        uint64_t fiber;
        int64_t fiber_id;
        const char *name; /* NULL if the waker is unknown */
        struct addresses_seen stack;
    } waker;
};

/* A copy with all that it points to, in one block for free(). */
struct episode *episode_copy(const struct episode *episode);
/* How much of its weight falls between two times. */
int64_t episode_share_ns(const struct episode *episode, int64_t from_ns, int64_t to_ns);

struct episodes VEC_OF(struct episode *);

/* Zeroed is empty. */
struct timeline {
    struct table by_key; /* of struct episodes, by timeline_key */
    size_t bytes;
};

/* Names a fiber, or a thread if `fiber` is 0. */
uint64_t timeline_key(uint32_t exec_id, pid_t tid, uint64_t fiber);

void timeline_finish(struct timeline *timeline);
/* Keeps a copy. */
void timeline_add(struct timeline *timeline, uint64_t key, const struct episode *episode);
/* In no order. They are valid until the next timeline_add. */
struct episodes timeline_of(const struct timeline *timeline, uint64_t key);
