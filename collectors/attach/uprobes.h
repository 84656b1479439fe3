/*
 * A uprobe is one address in one file where a probe may be placed, with the kernel's site for it.
 * Rows share uprobes, so that an address never costs the target twice. A uprobe is placed in the
 * processes for as long as some row wants it.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "bpf/shared.h"
#include "collectors/rows/live_row.h"
#include "collectors/symbols/image.h"

struct engine;
struct uprobe;

/* The uprobes of one image. */
struct uprobe_file {
    struct image *image;
    struct planner *planner;     /* made on first use */
    bool dormant;                /* only processes that have gone had it */
    VEC(struct uprobe *) wanted; /* in the order of placing: exits before entries */
};

struct uprobe {
    struct uprobe_file *file;
    uint64_t address, semaphore_offset;
    uint32_t id;
    struct pd_site *kernel;
    bool on_return, emulated;
    bool refused;          /* by the kernel */
    bool opens, closes;    /* what its actions do */
    uint32_t users;        /* rows that want it now */
    uint32_t steady_users; /* of those, the ones that are not sampled */
    int64_t steady_calls;  /* for overhead/relief.c */
    uint64_t stamp;        /* for whoever walks the uprobes */
    uint64_t hits_seen, hits_charged;
    uint64_t recent_hits, earlier_hits; /* in the meter's last window, and in the one before */
    uint64_t charged_hits;              /* in its last charge to the rows */
};

struct uprobes {
    VEC(struct uprobe *) all;
    VEC(struct uprobe_file *) files;
    struct table by_address;
    struct table bodies; /* image and address to a number */
    uint64_t last_stamp;
    size_t wanted_count;
    bool shadow_stacks; /* a process has one, which the kernel's emulated `call` would not update */
};

void uprobes_finish(struct uprobes *uprobes);
struct planner *uprobes_planner(struct uprobes *uprobes, struct image *image);
/* Frees what the planners have decoded. */
void uprobes_drop_planners(struct uprobes *uprobes);
/* A number, not 0, for the function that starts at `address`. */
uint32_t uprobes_body(struct uprobes *uprobes, const struct image *image, uint64_t address);
/* Likewise, but 0 for a function that no plan has reached. */
uint32_t uprobes_known_body(const struct uprobes *uprobes, const struct image *image,
                            uint64_t address);

/* Records that a call of one body can get to another by tail jumps. False if there is no room. */
bool uprobes_add_jump(struct engine *engine, uint32_t from_body, uint32_t to_body);
bool uprobes_can_jump(const struct engine *engine, uint32_t from_body, uint32_t to_body);

/* Finds or makes a uprobe. NULL if there is no room, or the address is not in the file. */
struct uprobe *uprobe_get(struct engine *engine, struct image *image, uint64_t address,
                          bool on_return, bool emulated);
/* Adds an action to a uprobe unless it has its like. Returns it, or NULL if there is no room. */
struct pd_action *uprobe_add_action(struct engine *engine, struct uprobe *uprobe,
                                    const struct pd_action *action);

/* Adds an action, and makes it one of the row's uses unless it is that already. */
bool uprobe_serve(struct engine *engine, struct uprobe *uprobe, const struct pd_action *action,
                  struct live_row *row, enum use_kind kind);

/* Works out which uprobes the rows want now. */
void uprobes_refresh(struct engine *engine);
