/*
 * Loads the BPF programs and owns their maps; bpf/shared.h describes what is in those. The arrays
 * are mapped into our memory, so a count is read with no system call, while the kernel goes on
 * adding to it.
 *
 * Create it, match the user's probes to learn how large the maps must be, and then load it.
 */
#pragma once

#include "bpf/shared.h"
#include "collectors/kernel/links.h"

/* Mapped only as far as it has been used, so that unused room is not resident. Items never move. */
struct mapped_array {
    int fd;
    char *base;
    size_t item_bytes, capacity, mapped_bytes;
    uint32_t last; /* the last index handed out, where only we hand them out */
};

/* NULL past the end. */
void *mapped_at(struct mapped_array *array, size_t index);
/* Hands out the next index; 0 if the array is full. */
uint32_t mapped_add(struct mapped_array *array);

struct maps_sizes {
    size_t rows; /* expected at the start; there is room to add more */
    bool fibers;
    bool logging;
    bool splitting; /* some row is split from the start */
    bool watching;  /* the thread watcher may be needed */
};

struct maps {
    struct probes_bpf *skeleton;
    struct pd_control *control;
    uint32_t first_row; /* the rows before it served the calibration */
    struct mapped_array sites, actions, layouts, rows, figures, chunks, buckets, nodes, splits,
        cell_direct_slots, watchpoints;
    int hit_fd;        /* the program for every uprobe */
    int watchpoint_fd; /* and that for every watchpoint */
    int calls_fd, processes_fd, ready_fd, births_fd, texts_fd, cells_fd, callers_fd, covered_fd,
        jumps_fd, fiber_tops_fd, cut_calls_fd, activities_fd;
    int filters_fd, split_records_fd;
    int notices_fd, evidence_fd, log_fd, samples_fd, episodes_fd;
    uint8_t *fiber_call_marks; /* one for each bucket */
};

struct maps *maps_create(void);
/* Nothing below works before this has. */
bool maps_load(struct maps *maps, enum link_method method, const struct maps_sizes *sizes,
               struct error *error);
/* In its place, for a session that places no probes. The maps are then empty, and stay so. */
void maps_do_without_kernel(struct maps *maps);
bool maps_have_kernel(const struct maps *maps);
void maps_destroy(struct maps *maps);

/* NULL unless it is one of the session's rows. */
const struct pd_row *maps_row(struct maps *maps, uint32_t id);
/* Whether probes have cost more than the guard allows. Long work should give way to it then. */
bool maps_alarm_is_raised(const struct maps *maps);

/* What probes have cost a thread, by the kernel's own id for it. False if it has ended. */
bool maps_thread_cost_ns(const struct maps *maps, uint32_t key, uint64_t *cost_ns);

/* The first of `count` consecutive figures; 0 if there is no room. */
uint32_t maps_add_figures(struct maps *maps, uint32_t count);

/* Makes `pid` a target, and returns the exec id of its present image; 0 if there is no room. */
uint32_t maps_watch(struct maps *maps, pid_t pid);
void maps_unwatch(struct maps *maps, pid_t pid);
/* 0 if `pid` is not a target, or no longer. */
uint32_t maps_exec_id(const struct maps *maps, pid_t pid);
/* A process image's probes count only once it is ready. It is unready when it has gone. */
void maps_set_ready(struct maps *maps, uint32_t exec_id, bool ready);
uint64_t maps_cookie(uint32_t site, uint32_t exec_id, uint32_t serial);

/* Calls `visit` for each entry of a hash map. It may delete the entry. */
typedef void maps_visitor(void *context, const void *key, const void *value);
void maps_each_entry(int map_fd, size_t key_bytes, size_t value_bytes, maps_visitor *visit,
                     void *context);

/* For memory that the kernel writes while we read it. */
#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define SHARED_ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_SEQ_CST)
