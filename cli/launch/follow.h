/*
 * Decides which processes stay traced. Tracing makes a process's children and libraries exact, but
 * it keeps other tracers out, and lets a signal that the process ignores interrupt a system call.
 * So a process stays traced only if it can get new code, and shows no sign of minding.
 */
#pragma once

#include "cli/launch/habits.h"
#include "cli/launch/hold.h"

struct follower {
    struct image_cache *images;
    struct table habits;
    bool follows_forks;
};

struct follow_plan {
    struct release release;
    bool has_new_code; /* which needs its probes before the release */
    bool is_ready;     /* a new program has its libraries, and none of its code has run */
    bool is_debugger;  /* it may attach to any other process, so all tracing has to end */
};

void follower_init(struct follower *follower, bool follows_forks);
void follower_finish(struct follower *follower);
struct follow_plan follower_plan(struct follower *follower, const struct hold *hold);
