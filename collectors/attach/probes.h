/*
 * The state that the files of attach/ share. Together they go from the user's rules to breakpoints:
 *
 *  1. resolve.h matches each rule against a process's files, and makes a row for each match.
 *  2. placement.h has the function planned, and gives its row the uprobes that the plan calls for.
 *  3. linking.h puts those uprobes into each process, unless liveness.h withholds them.
 *  4. following.h repeats this as processes fork and exec, and libraries.h as they load files.
 *
 * requests.h is the way in. Other folders only pass `struct probes` on.
 */
#pragma once

#include "collectors/attach/uprobes.h"
#include "collectors/kernel/features.h"
#include "collectors/kernel/link_parts.h"

/* As in struct session_options. */
struct probes_options {
    bool children, wait_for_matches, plain_plans;
    enum plan_returns returns;
    bool (*will_hold)(const void *context, pid_t pid, bool in_library);
    const void *hold_context;
};

/* For whoever keeps track of open calls. */
struct probes_listener {
    /* Some rows have stopped counting, and their exits are about to go. */
    void (*on_rows_stopping)(void *context);
    /* Some rows have started again, so calls may be under way whose entries were not seen. */
    void (*on_rows_resumed)(void *context);
    /* The process's probes are or were out, so its open calls may end unseen. */
    void (*on_gap)(void *context, pid_t pid);
    void *context;
};

struct rule;

/* For whoever else has a use for the rules: a PROBE may also name a method of a runtime. */
struct rule_sharer {
    /* Marks the rules that it has a match for. */
    bool (*match)(void *context, struct error *error);
    /* Whether the module that the rule names is one of its own, and loaded. */
    bool (*has_module)(void *context, const struct rule *rule);
    /* May replace the error for a rule that matches nothing. */
    void (*explain)(void *context, const struct rule *rule, struct error *error);
    void *context;
};

struct probes {
    struct target *target;
    struct maps *maps;
    struct live_rows *live_rows;
    struct uprobes *uprobes;
    struct escapes *escapes;
    struct link_closer *closer;
    struct features features;
    struct probes_options options;
    struct probes_listener listener;
    struct rule_sharer sharer;

    /* It owns these. */
    struct rules *rules;
    struct liveness *liveness;
    struct lower_files *lower_files;
    struct findings *first_findings; /* between requests_match and requests_prepare */
    uint64_t lost_notices_seen;
    VEC(const char *) compared_strings; /* by filters: see constant_pages.h */
};

/* A link holds some of one file's uprobes in one process. */
struct placed_link {
    struct link *link, *anchor;
    VEC(struct uprobe *) uprobes;
};

/* What attach/ keeps for each process. */
struct attachment {
    VEC(struct placed_link) links;
    uint32_t last_serial;
    int64_t renew_at_ns; /* when its links are to be replaced; 0 for never */
    int64_t renewed_ns;
    uint64_t constants_key;            /* of what constant_pages.h last did for it */
    struct process_liveness *liveness; /* NULL until it is first linked */

    /* For noticing libraries. */
    int64_t next_look_ns, next_read_ns;
    uint64_t code_size;
    bool awaits_debug_info; /* the rules have yet to meet its files: see rehearsal.h */
};
