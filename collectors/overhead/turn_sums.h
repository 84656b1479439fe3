/*
 * What recent turns of sampling have seen of each thread and row: the input of unseen.h. The sums
 * are exponentially weighted, so that they follow a load that changes.
 */
#pragma once

#include "collectors/rows/live_row.h"

#include <sys/types.h>

/* At each turn, the sums so far are multiplied by this. */
#define TURN_DECAY 0.7

/* What a thread did during counting turns, in which probes only count its calls. */
struct counted {
    double calls, cpu_ns, cost_ns, io_bytes, steps_with_io;
};

/* Adds `more`, after multiplying the sum by `decay`. */
void counted_add(struct counted *sum, double decay, const struct counted *more);

struct thread_sums {
    struct pd_thread_usage latest, taken; /* `taken`: as of the last turn_sums_take_work */
    struct counted counted;
    double gap_share; /* of recent turns, those in which it computed for a while without a call */
    struct {
        double length_ns, waiting_ns, cpu_ns, cost_ns;
    } lately; /* in turns and between them */
};

/* One thread's calls of one row that is held back. */
struct cell_sums {
    pid_t tid;
    struct live_row *row;
    double passed, timed; /* its calls in counting turns, and in timing turns */
    uint64_t new_passed;  /* for the reader to take */
    uint64_t turn_passed; /* so far in the turn that is under way; not yet in `passed` */
    struct {
        uint64_t passed, timed;
    } total, found; /* the kernel's: as last read, and during a read */
};

/* Zeroed is empty. */
struct turn_sums {
    struct table threads;      /* by tid; only those that have hit a probe */
    struct table cells;        /* by pd_cell_key */
    double length_ns, cost_ns; /* of counting turns */
};

void turn_sums_finish(struct turn_sums *sums);
/* For a change in which rows are counted. */
void turn_sums_forget_counting(struct turn_sums *sums);
/* For a change in which rows are held back. Call it just before. */
void turn_sums_forget_all(struct live_rows *live_rows, struct turn_sums *sums);

void turn_sums_add_usage(struct turn_sums *sums, pid_t tid, const struct pd_thread_usage *usage);
/* Brings `new_passed` up to date in the midst of a counting turn. */
void turn_sums_read_so_far(struct live_rows *live_rows, struct turn_sums *sums);
void turn_sums_add_turn(struct live_rows *live_rows, struct turn_sums *sums, enum turn_phase phase,
                        int64_t length_ns, int64_t cost_ns);

/* How the threads that hit probes have lately fared, each weighted by the cost of its hits. */
struct crowding {
    double stretch; /* how long it takes to get a second of CPU time: 4 with a quarter of a CPU */
    double demand;  /* the share of the time spent running, or waiting to */
};

struct crowding turn_sums_crowding(const struct turn_sums *sums);

struct work {
    double cpu_ns; /* less what probes have cost */
    double io_bytes;
};

/* What the thread has done since the last call. */
struct work turn_sums_take_work(struct thread_sums *thread);
/* Forgets threads that have ended and whose work has been taken. Returns whether there were any. */
bool turn_sums_prune(struct live_rows *live_rows, struct turn_sums *sums);
