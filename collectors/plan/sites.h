/* What the planner is asked, and the sites that it answers with. plan.h has its functions. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* Sites at one address act in this order. */
enum site_role {
    SITE_ENTRY, /* every call passes exactly one of these, once */
    SITE_LAP,   /* a jump back to before the entry site: the next entry hit is not a new call */
    SITE_CHAIN, /* a tail jump to the start of a function that can reach itself by tail jumps */
    SITE_EXIT,  /* the call with this frame returns, with nothing slow or uncertain left to do */
    SITE_LEAVE, /* a tail jump that is not followed: the time ends here */
};

struct site {
    uint64_t address;
    uint64_t body;        /* the start of the function whose code holds the site */
    int32_t frame_offset; /* frame = stack pointer + frame_offset */
    enum site_role role;
    uint8_t condition;       /* it acts only if the CPU's flags meet this, or at MACHINE_ALWAYS */
    bool emulated;           /* the kernel emulates the instruction, and need not step it */
    bool past_limit;         /* SITE_LEAVE: a plan with fewer bodies may follow this jump */
    uint64_t import_slot;    /* SITE_LEAVE: the GOT slot that the jump goes through, or 0 */
    const char *instruction; /* its mnemonic; static */
    const char *reason;      /* static */
};

struct sites VEC_OF(struct site);

enum plan_kind {
    PLAN_REFUSED,    /* not even its entry can be probed safely */
    PLAN_COUNT_ONLY, /* counted at the entry, not timed */
    PLAN_SITES,
    PLAN_TRAMPOLINE, /* a return probe at each entry site, all of which have a frame_offset of 0 */
};

enum plan_returns {
    RETURNS_AUTO, /* the trampoline where it is cheaper and proven safe, else sites */
    RETURNS_SITES,
    RETURNS_TRAMPOLINE, /* the trampoline without proof; never for Go */
    RETURNS_NONE,       /* count only */
};

struct plan_request {
    uint64_t address;
    enum plan_returns returns;
    bool plain;             /* the first instruction and every `ret`: the oracle for tuned plans */
    uint8_t argument_count; /* so many leading integer arguments must be intact at the entry */
    bool own_exits_only;    /* no tail jump is followed: each is a SITE_LEAVE */
    bool needs_result;      /* the result must be in its register at every exit */
};

struct plan {
    enum plan_kind kind;
    VEC(struct site) sites; /* the entry, then by address */
    VEC(uint64_t) bodies;   /* the function, then each one that it can reach by tail jumps */
    bool on_fiber;          /* Go's conventions hold at every site */
    bool lap_or_chain;      /* a SITE_LAP or SITE_CHAIN can lead to its entry */
    bool never_returns;
    const char *note; /* why it is refused or untimed, or why its figures may mislead; static */
};

struct callee {
    uint64_t address;     /* in this image, or 0 */
    uint64_t import_slot; /* or else the GOT slot that leads to it */
};

struct callees VEC_OF(struct callee);
