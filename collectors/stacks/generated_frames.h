/*
 * The frames that are in no ELF file, for the unwinder. Their names come from the process's
 * runtime, through a namer, or else from its perf map. A runtime may tell of code only after it has
 * run, so a frame that has no name yet can be asked about again.
 */
#pragma once

#include "snapshot/snapshot.h"

#include <sys/types.h>

/* The strings need last only until the next question. */
struct code_name {
    const char *function; /* NULL if it is not known, or not yet */
    const char *module;   /* may be NULL */
    uint32_t token;       /* which function of its module; 0 if it is not known */
    bool is_unoptimized;  /* so nothing is inlined into it */
};

struct code_sighting {
    pid_t pid;
    uint64_t address; /* in the instruction that was running, or in the call */
    bool is_caller;
    int64_t met_ns; /* when it was first seen on a stack, on the monotonic clock */
};

struct code_namer {
    struct code_name (*name_at)(void *context, const struct code_sighting *sighting);
    void *context;
};

/* Frames and their strings are allocated in `arena`. */
struct generated_frames *generated_frames_create(struct arena *arena);
void generated_frames_destroy(struct generated_frames *frames);
void generated_frames_set_namer(struct generated_frames *frames, struct code_namer namer);

/* `pid` is 0 where there is no process. */
const struct frame *generated_frame_at(struct generated_frames *frames, pid_t pid, uint64_t pc,
                                       bool is_return_address);
/* The same frame with a name, if it had none and the namer has one now. Otherwise `frame`, which
 * may be any frame. */
const struct frame *generated_frame_again(struct generated_frames *frames,
                                          const struct frame *frame);
/* What tells the frame's function from others of its name; 0 if that is not known. */
uint32_t generated_frame_token(const struct generated_frames *frames, const struct frame *frame);
/* False if that is not known. */
bool generated_frame_is_unoptimized(const struct generated_frames *frames,
                                    const struct frame *frame);
