/*
 * A spot is one address in one file where a probe may be placed, with the kernel's site for it.
 * Rows share spots, so that an address never costs the target twice. A spot is placed in the
 * processes for as long as some row wants it.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "bpf/shared.h"
#include "collectors/attach/probed.h"
#include "collectors/symbols/image.h"

struct engine;
struct spot;

/* The spots of one image. */
struct spot_file {
    struct image *image;
    struct planner *planner;   /* made on first use */
    bool dormant;              /* only processes that have gone had it */
    VEC(struct spot *) wanted; /* in the order of placing: exits before entries */
};

struct spot {
    struct spot_file *file;
    uint64_t address, semaphore_offset;
    uint32_t id;
    struct pd_site *kernel;
    bool on_return, emulated;
    bool refused;          /* by the kernel */
    bool opens, closes;    /* what its actions do */
    uint32_t users;        /* rows that want it now */
    uint32_t steady_users; /* of those, the ones that are not sampled */
    int64_t steady_calls;  /* for overhead/relief.c */
    uint64_t stamp;        /* for whoever walks the spots */
    uint64_t hits_seen, hits_charged;
    uint64_t recent_hits, earlier_hits; /* in the meter's last window, and in the one before */
    uint64_t charged_hits;              /* in its last charge to the rows */
};

struct spots {
    VEC(struct spot *) all;
    VEC(struct spot_file *) files;
    struct table by_address;
    struct table bodies; /* image and address to a number */
    uint64_t last_stamp;
    size_t wanted_count;
    bool shadow_stacks; /* a process has one, which the kernel's emulated `call` would not update */
};

void spots_finish(struct spots *spots);
struct planner *spots_planner(struct spots *spots, struct image *image);
/* Frees what the planners have decoded. */
void spots_drop_planners(struct spots *spots);
/* A number, not 0, for the function that starts at `address`. */
uint32_t spots_body(struct spots *spots, const struct image *image, uint64_t address);
/* Likewise, but 0 for a function that no plan has reached. */
uint32_t spots_known_body(const struct spots *spots, const struct image *image, uint64_t address);

/* Records that a call of one body can get to another by tail jumps. False if there is no room. */
bool spots_add_jump(struct engine *engine, uint32_t from_body, uint32_t to_body);
bool spots_can_jump(const struct engine *engine, uint32_t from_body, uint32_t to_body);

/* Finds or makes a spot. NULL if there is no room, or the address is not in the file. */
struct spot *spot_get(struct engine *engine, struct image *image, uint64_t address, bool on_return,
                      bool emulated);
/* Adds an action to a spot unless it has its like. Returns it, or NULL if there is no room. */
struct pd_action *spot_add_action(struct engine *engine, struct spot *spot,
                                  const struct pd_action *action);

/* Adds an action, and makes it one of the row's uses unless it is that already. */
bool spot_serve(struct engine *engine, struct spot *spot, const struct pd_action *action,
                struct probed *probed, enum use_kind kind);

/* Works out which spots the rows want now. */
void spots_refresh(struct engine *engine);
