/*
 * A uprobe here is one address in one file where a breakpoint may be placed, together with the BPF
 * program's list of actions for it. Rows share uprobes, so an address never costs the target twice.
 * linking.h keeps each in the processes for as long as some row wants it.
 */
#pragma once

#include "collectors/kernel/hit_costs.h"
#include "collectors/plan/plan.h"
#include "collectors/rows/live_row.h"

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
    bool stands_alone;     /* it is wanted now, though by no row */
    uint32_t users;        /* rows that want it now */
    uint32_t steady_users; /* of those, the ones that are not sampled */
    uint64_t stamp;        /* for whoever walks the uprobes */
    uint64_t hits_seen, hits_charged;
    uint64_t recent_hits, earlier_hits; /* in the meter's last window, and in the one before */
    double older_hits;                  /* before those, counted for less the older they are */
    uint64_t blamed_hits;               /* of the last two windows, if they raised the alarm */
    uint64_t charged_hits;              /* in its last charge to the rows */
};

/* Set the members above the gap, and zero the rest. */
struct uprobes {
    struct maps *maps;
    struct live_rows *live_rows;
    const struct costs *costs;

    VEC(struct uprobe *) all;
    VEC(struct uprobe_file *) files;
    struct table by_address;
    uint64_t last_stamp;
    size_t wanted_count;
    bool shadow_stacks; /* a process has one, which the kernel's emulated `call` would not update */
};

void uprobes_finish(struct uprobes *uprobes);
struct planner *uprobes_planner(struct uprobes *uprobes, struct image *image);
/* Frees what the planners have decoded. */
void uprobes_drop_planners(struct uprobes *uprobes);

/* Finds or makes a uprobe. NULL if there is no room, or the address is not in the file. */
struct uprobe *uprobe_get(struct uprobes *uprobes, struct image *image, uint64_t address,
                          bool on_return, bool emulated);
/* What one hit costs the target while its rows are counting. */
uint32_t uprobe_hit_ns(const struct uprobes *uprobes, const struct uprobe *uprobe);
/* Adds an action to a uprobe unless it has its like. Returns it, or NULL if there is no room. */
struct pd_action *uprobe_add_action(struct uprobes *uprobes, struct uprobe *uprobe,
                                    const struct pd_action *action);

/* Adds an action, and makes it one of the row's uses unless it is that already. */
bool uprobe_serve(struct uprobes *uprobes, struct uprobe *uprobe, const struct pd_action *action,
                  struct live_row *row, enum use_kind kind);

/* Whether the row needs this use in place, in its present state. */
bool row_wants(const struct live_row *row, const struct use *use);
/* Works out which uprobes the rows want now. */
void uprobes_refresh(struct uprobes *uprobes);
