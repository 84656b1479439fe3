/* The state that the files of managed/ share. managed.h is the way in. */
#pragma once

#include "base/clock.h"
#include "collectors/assembly/emitted_inlinees.h"
#include "collectors/attach/rules.h"
#include "collectors/managed/rewriter.h"
#include "collectors/recorded/recordings.h"

/* An assembly as the runtime has loaded it. */
struct managed_module {
    uint64_t id;
    uint32_t index; /* in the agent's list */
    bool is_collectible;
    bool is_new; /* it has been loaded since attach */
    struct loaded_assembly *file;
    size_t rules_seen;
    struct table probed; /* a method's token to its struct agent_row */
};

struct managed_process {
    pid_t pid;
    uint32_t exec_id;
    int64_t starting_until_ns; /* 0 unless it has started since attach */
    struct loaded_assemblies files;
    size_t files_seen, rules_seen; /* for as long as it has no agent */
    bool wants_agent, has_failed;
    int64_t next_look_ns;
    struct agent_loader *loader; /* or NULL */

    struct rewriter rewriter; /* its link is NULL until the agent is in */
    struct source *source;
    VEC(struct managed_module *) modules;
    struct table modules_by_id;
    uint32_t modules_seen, errors_seen;
    bool has_fixed_code; /* that is never compiled again: see emitted_inlinees.h */
    struct emitted_inlinees emitted_inlinees;
    bool builders_checked, builders_are_plain;
};

static inline bool process_is_starting(const struct managed_process *process)
{
    return clock_monotonic_ns() < process->starting_until_ns;
}

/* What all processes share. */
struct managed_rows {
    struct target *target;
    struct live_rows *live_rows;
    struct rules *rules;
    struct recordings *recordings;
    struct table ids;    /* of rows, by what tells their methods apart */
    struct table edited; /* by id: the rule that the user has given it in the dashboard */
    struct table spans;  /* a struct span to its row */
    size_t refusal_count;
};

struct managed {
    struct managed_rows rows;
    bool may_load_agent, may_ask, is_starting;
    VEC(struct managed_process *) processes;
    int epoll_fd;
};
