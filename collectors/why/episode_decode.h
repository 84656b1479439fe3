/* Turns the kernel's records of episodes into those of the timeline. */
#pragma once

#include "bpf/episodes.h"
#include "collectors/target/target.h"
#include "collectors/why/timeline.h"

/* Room for the addresses of one stack. */
struct stack_room {
    uint64_t items[UNWIND_MAX_FRAMES];
};

struct addresses_seen addresses_of_frames(const struct raw_frame *frames, size_t count,
                                          struct stack_room *room);

/* Fills in the system call, the lock and the reason of a blocked thread. `argument` is the first of
 * that call, and `flags` are of enum pd_wait_flags. */
void episode_describe_wait(struct episode *episode, int syscall, uint64_t argument, uint32_t flags,
                           const struct pd_object *object);

/* Set the members above the gap, and zero the rest. */
struct episode_decoder {
    struct target *target;
    struct timeline *timeline;

    struct table wakers; /* by the tid that is being woken: its waker's stack, as an episode */
};

void episode_decoder_finish(struct episode_decoder *decoder);
void episode_decode(struct episode_decoder *decoder, const struct pd_episode *record);
